"""A cache of the answers for one snapshot."""

import asyncio
from collections.abc import Callable

from starlette.concurrency import run_in_threadpool

from paxcast.service.snapshot import Snapshot

_CACHE_BYTES = 32 << 20


class Answers:
    """Each answer is made once for each snapshot, off the event loop, however many ask for it."""

    def __init__(self) -> None:
        self._snapshot: Snapshot | None = None
        self._made: dict[object, asyncio.Future[bytes]] = {}
        self._size = 0

    async def get(self, snapshot: Snapshot, key: object, make: Callable[[], str]) -> bytes:
        if self._snapshot is not snapshot or self._size > _CACHE_BYTES or len(self._made) > 5000:
            self._snapshot, self._made, self._size = snapshot, {}, 0
        if (made := self._made.get(key)) is None:
            made = self._made[key] = asyncio.ensure_future(run_in_threadpool(lambda: make().encode()))
            answer = await asyncio.shield(made)
            self._size += len(answer)
        return await asyncio.shield(made)
