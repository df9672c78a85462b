"""Writing a file so that a crash or a full disk leaves the earlier one whole."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from paxcast.core.errors import OptionError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place once the block has ended well."""
    scratch = path.with_name(f".{path.stem}.{os.getpid()}.part{path.suffix}")
    with write_errors(f"Cannot write {path}", "Free some space or choose another path."):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            flush(scratch)
            scratch.replace(path)
            flush(path.parent)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def write_errors(what: str, remedy: str) -> Iterator[None]:
    """Turn the system's refusal to write into a plain message. Polars wraps some in errors of its own."""
    try:
        yield
    except Exception as error:
        wrapped = type(error).__module__.startswith("polars") and re.search(r"\(os error (\d+)\)", str(error))
        if not wrapped and not isinstance(error, OSError):
            raise
        cause = os.strerror(int(wrapped[1])) if wrapped else getattr(error, "strerror", None) or error
        raise OptionError(f"{what}: {cause}. {remedy}") from error


def flush(path: Path) -> None:
    """Wait until a file, or a folder's list of names, would survive a power cut."""
    if path.is_dir():
        with suppress(OSError):  # Windows and some network drives cannot flush a folder
            _flush(path, os.O_RDONLY)
    else:
        _flush(path, os.O_RDWR)


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # where fsync stops at the drive's own cache
            import fcntl

            with suppress(OSError):  # not every file system has it
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)
