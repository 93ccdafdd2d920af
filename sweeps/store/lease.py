"""Keeps a second sweep out of a busy folder."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from sweeps.errors import InputError
from sweeps.store.folder import Folder


@contextmanager
def hold(folder: Folder) -> Iterator[None]:
    """Hold the folder, or raise InputError if another sweep does."""
    if folder.path is None:
        raise InputError("only a folder on a file system can be locked")
    lock = FileLock(folder.path / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another sweep is running in {folder.location}") from None
    try:
        yield
    finally:
        lock.release()
