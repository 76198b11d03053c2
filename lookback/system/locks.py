"""Locks between processes. The kernel frees one when its holder ends, so none goes stale."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from lookback_bench.harness.errors import UserError

_NO_LINKS = getattr(os, "O_NOFOLLOW", 0)


def device_name(backend: str, gpus: str) -> str:
    """From those fields of a probe."""
    return f"GPU-{gpus.partition(',')[0]}" if backend == "cuda" else "host"


def device_lock(device: str) -> Path:
    # Not TMPDIR, which differs between the users and the batch jobs of one machine.
    folder = Path(os.environ.get("LOOKBACK_LOCK_DIR") or "/tmp").expanduser()
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UserError(
            f"cannot keep a lock in {folder}; set LOOKBACK_LOCK_DIR to a folder that can be written"
        )
    return folder / f"lookback-{device}.lock"


@contextlib.contextmanager
def hold(path: Path, on_wait: Callable[[], object] | None = None) -> Iterator[int]:
    """Yields a descriptor. A child that inherits it keeps the lock if this process is killed."""
    while True:
        with contextlib.ExitStack() as stack:
            descriptor = _open(path)
            stack.callback(os.close, descriptor)
            if not _lock(descriptor, wait=False):
                if on_wait:
                    on_wait()
                    on_wait = None
                _lock(descriptor, wait=True)
            if _is_at(path, descriptor):  # or else the last holder has removed it meanwhile
                stack.callback(_remove, path)
                yield descriptor
                return


def _lock(descriptor: int, *, wait: bool) -> bool:
    if sys.platform == "win32":
        import msvcrt

        while True:  # its own way to wait gives up after ten seconds
            with contextlib.suppress(PermissionError):
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
                return True
            if not wait:
                return False
            time.sleep(0.05)
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB * (not wait))
    except BlockingIOError:
        return False
    return True


def _open(path: Path) -> int:
    try:
        return os.open(path, os.O_RDWR | os.O_CREAT | _NO_LINKS, 0o666)  # NFS needs O_RDWR
    except PermissionError:
        if not path.exists():
            raise
        return os.open(path, os.O_RDONLY | _NO_LINKS)  # another user's


def _is_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


def _remove(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError, PermissionError):
        path.unlink()
