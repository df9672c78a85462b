"""Where tasks run: on this machine's threads, or on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from paxcast.core.errors import OptionError, import_extra
from paxcast.core.progress import progress
from paxcast.records.split import THREADS

Run = Callable[[str, Callable[..., Any], Sequence[tuple[Any, ...]]], list[Any]]
"""Given a label, a function and its arguments for each task, the results in order."""

_PATIENCE = 30


@contextmanager
def workers(cluster: str | None, scratch: Path) -> Iterator[Run]:
    with _cluster(cluster, scratch) if cluster else _threads() as submit:

        def run(label: str, work: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]) -> list[Any]:
            results = []
            with progress(label, len(tasks)) as advance:
                for future in [submit(work, task) for task in tasks]:
                    results.append(future.result())
                    advance()
            return results

        yield run


@contextmanager
def _threads() -> Iterator[Callable[..., Any]]:
    pool = ThreadPoolExecutor(THREADS)
    try:
        yield lambda work, task: pool.submit(work, *task)
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(address: str, scratch: Path) -> Iterator[Callable[..., Any]]:
    from functools import partial

    distributed = import_extra("distributed", "cluster", "--cluster")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(f"No Dask scheduler answers at {address}. Start one with: dask scheduler") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError as error:
            raise OptionError(f"The cluster has no workers. Start some with: dask worker {address}") from error
        try:
            yield lambda work, task: client.submit(partial(_checked, scratch, work, task), pure=False)
        except distributed.KilledWorker as error:
            raise OptionError("Workers died again and again on one task. Give each more memory.") from error
        except distributed.client.FutureCancelledError as error:
            raise OptionError(f"The scheduler at {address} was lost. Start it and run this again.") from error


def _checked(scratch: Path, work: Callable[..., Any], task: tuple[Any, ...]) -> Any:
    if not scratch.is_dir():
        raise OptionError("A worker cannot see the --out folder. Put it, and the input, on storage that all share.")
    return work(*task)
