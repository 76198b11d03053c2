"""Locks between processes. The kernel frees one when its holder ends, so none goes stale."""

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from lookback_bench.harness.errors import UserError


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
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if on_wait:
                    on_wait()
                    on_wait = None
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            if _is_at(path, descriptor):  # or else the last holder has removed it meanwhile
                stack.callback(_remove, path)
                yield descriptor
                return


def _open(path: Path) -> int:
    try:
        return os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)  # NFS needs O_RDWR
    except PermissionError:
        if not path.exists():
            raise
        return os.open(path, os.O_RDONLY | os.O_NOFOLLOW)  # another user's


def _is_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


def _remove(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError, PermissionError):
        path.unlink()
