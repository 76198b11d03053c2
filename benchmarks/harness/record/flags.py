"""What was unusual about the measuring of a case."""

import enum


class Flag(enum.IntFlag):
    """Stored with each case, so a bit never changes its meaning."""

    THROTTLED = 1
    SHARED = 2  # another process was using the GPU
    QUICK = 4
    UNSTEADY = 8  # sampling stopped at a limit, with the median still far from settled
    SYNCHRONISES = 16  # the call's launches cannot be hidden, as it waits for the GPU
    PEERS = 32  # the peers were timed with this case
    WALL = 64  # on a GPU machine, the time is by the host's clock
    SPAN = 128  # the time runs from the first kernel's start to the last one's end
    RESTED = 256  # the SM clock dropped, so the GPU rested between samples
    STALE = 512  # `check` passed after the first call, but not after the last
    WARM = 1024  # L2 was not emptied before each call
    CAPPED = 2048  # the SM clock dropped in the loop that gave the wall time
    IMPOSSIBLE = 4096  # the hardware cannot do the stated work in the time

    @property
    def names(self) -> list[str]:
        return [str(flag.name).lower() for flag in self]


DISTURBANCES = Flag.THROTTLED | Flag.SHARED
