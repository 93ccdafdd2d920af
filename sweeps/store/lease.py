"""Keeps a second sweep out of a busy folder, on a disk, a network file system or S3.

A claimant writes a file of its own under leases/ and then lists them; it holds the folder if no
other is fresh. Of two claimants at least one sees the other, so no atomic swap is needed. Ages come
from the store's time stamps, so the machines' clocks need not agree. On a local disk a file lock
comes first: the system frees it with its process, and nobody has to wait for a lease to expire.
"""

import logging
import random
import signal
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from filelock import FileLock, Timeout
from pyarrow import fs

from sweeps.errors import InputError, SweepStopped
from sweeps.store.files import Files
from sweeps.store.mounts import on_local_disk

RENEW_SECONDS = 4.0
EXPIRE_SECONDS = 30.0
_LOCKED = "locked-"
"""Starts the name of a lease whose holder also has the file lock."""

_log = logging.getLogger(__name__)


@contextmanager
def hold(folder: Files) -> Iterator[None]:
    """Hold the folder, or raise InputError if another sweep does.

    A holder that was cut off for so long that another took over is interrupted, as by Ctrl-C.
    """
    with ExitStack() as stack:
        lock = _file_lock(folder)
        try:
            if lock:
                stack.enter_context(lock)
            name = _claim(folder, locked=lock is not None)
        except Timeout:
            raise InputError(f"another sweep is running in {folder.location}") from None
        except OSError as error:
            raise InputError(f"cannot write to {folder.location}: {error}") from error
        released, lost = threading.Event(), threading.Event()
        keeper = threading.Thread(
            target=_keep, args=(folder, name, released, lost), name="lease", daemon=True
        )
        keeper.start()
        try:
            yield
        finally:
            released.set()
            keeper.join(RENEW_SECONDS)
            with suppress(OSError):  # it expires by itself
                folder.delete(_file(name))
            if lost.is_set():
                raise SweepStopped(f"another sweep has taken over {folder.location}")


def is_held(folder: Files) -> bool:
    """Return whether a sweep seems to be running in the folder, without claiming it."""
    leases = _leases(folder)
    if (lock := _file_lock(folder)) and any(name.startswith(_LOCKED) for name in leases):
        try:
            with lock:
                return False
        except OSError as error:
            if isinstance(error, Timeout):
                return True
    return any(time.time() - written < EXPIRE_SECONDS for written in leases.values())


def _file_lock(folder: Files) -> FileLock | None:
    if folder.path and on_local_disk(folder.path):
        return FileLock(folder.path / ".lock", timeout=0.2)  # outlasts a look by `is_held`
    return None


def _claim(folder: Files, *, locked: bool) -> str:
    """Return the lease's name. A fresh lease is watched until it is renewed or expires."""
    seen: dict[str, float] = {}
    told = False
    while True:
        name = (_LOCKED if locked else "") + uuid.uuid4().hex
        _write(folder, name)
        others = _leases(folder)
        now = others.pop(name)
        for other, written in list(others.items()):
            if now - written > EXPIRE_SECONDS or (locked and other.startswith(_LOCKED)):
                folder.delete(_file(other))
                del others[other]
        if not others:
            return name
        folder.delete(_file(name))
        for other, written in others.items():
            if seen.setdefault(other, written) != written or written - now > EXPIRE_SECONDS:
                host = (folder.read(_file(other)) or b"another host").decode(errors="replace")
                raise InputError(f"another sweep is running in {folder.location}, from {host!r}")
        if not told and now - min(others.values()) > 1.5 * RENEW_SECONDS:
            left = min(others.values()) + EXPIRE_SECONDS - now
            _log.warning("The last sweep here was cut off; its lease ends in %.0f s.", left)
            told = True
        time.sleep(RENEW_SECONDS * random.SystemRandom().uniform(0.1, 0.4))


def _keep(folder: Files, name: str, released: threading.Event, lost: threading.Event) -> None:
    while not released.wait(RENEW_SECONDS):
        with suppress(OSError):  # an outage or a full disk; try again
            if not _renew(folder, name):
                lost.set()
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
                return


def _renew(folder: Files, name: str) -> bool:
    before = _leases(folder).get(name)
    if before is None:  # whoever takes over removes the expired lease
        return False
    _write(folder, name)
    others = _leases(folder)
    now = others.pop(name, None)
    return now is not None and (now - before <= EXPIRE_SECONDS or not others)


def _write(folder: Files, name: str) -> None:
    folder.write(_file(name), socket.gethostname().encode())


def _file(name: str) -> str:
    return f"leases/{name}.lease"


def _leases(folder: Files) -> dict[str, float]:
    """Return when each lease was last written."""
    selector = fs.FileSelector(f"{folder.root}/leases", allow_not_found=True)
    return {
        info.base_name.removesuffix(".lease"): info.mtime_ns / 1e9
        for info in folder.filesystem.get_file_info(selector)
        if info.extension == "lease" and info.is_file
    }


def lease_files(folder: Files) -> list[str]:
    """Return the names of the files that stand for the leases."""
    return [_file(name) for name in _leases(folder)]
