"""Ask NVML whether anything is disturbing the GPU."""

import contextlib
from typing import Any

from ..record.flags import Flag

# NVML's reasons for a lowered clock. The others: hardware slowdown, two thermal ones, power brake.
POWER_CAP, OTHER_THROTTLING = 0x04, 0x08 | 0x20 | 0x40 | 0x80


class Monitor:
    """Reports nothing where NVML is missing or withholds an answer; `lookback doctor` says so."""

    def __init__(self, pci_bus_id: str) -> None:
        self._handle: Any = None
        try:
            import pynvml
        except ImportError:
            return
        self._nvml = pynvml
        with contextlib.suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            self._handle = pynvml.nvmlDeviceGetHandleByPciBusId(pci_bus_id)

    def disturbances(self, idle_workers: int = 0, full_clock: bool = False) -> Flag:
        """NVML goes on naming the power cap for a while after a loop that met it."""
        flags = Flag(0)
        if self._handle is None:
            return flags
        with contextlib.suppress(self._nvml.NVMLError):
            reasons = self._nvml.nvmlDeviceGetCurrentClocksEventReasons(self._handle)
            if reasons & (OTHER_THROTTLING | POWER_CAP * (not full_clock)):
                flags |= Flag.THROTTLED
        with contextlib.suppress(self._nvml.NVMLError):
            # Counted, not matched by id: in a container NVML gives the host's process ids.
            processes = self._nvml.nvmlDeviceGetComputeRunningProcesses(self._handle)
            if len(processes) > 1 + idle_workers:
                flags |= Flag.SHARED
        return flags
