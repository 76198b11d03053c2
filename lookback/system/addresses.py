"""Give the processes that are started from now on the same addresses as each other.

Where a library happens to lie can move a short call's time by a tenth, and every worker of one
commit inherits that luck.
"""

import contextlib
import ctypes
import sys
from collections.abc import Iterator

_QUERY, _ADDR_NO_RANDOMIZE = 0xFFFFFFFF, 0x0040000


@contextlib.contextmanager
def fixed_addresses() -> Iterator[bool]:
    """Yields whether the system allows it, which a container may not."""
    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    personality = getattr(libc, "personality", lambda _: -1)
    usual = personality(ctypes.c_ulong(_QUERY))
    allowed = usual >= 0 and personality(ctypes.c_ulong(usual | _ADDR_NO_RANDOMIZE)) >= 0
    try:
        yield allowed
    finally:
        if allowed:
            personality(ctypes.c_ulong(usual))
