"""Ask NVML whether anything is disturbing the GPU."""

import contextlib
from typing import Any

from ..probe import probe
from ..record.flags import Flag

# NVML's reasons for a lowered clock. The others: hardware slowdown, two thermal ones, power brake.
POWER_CAP, OTHER_THROTTLING = 0x04, 0x08 | 0x20 | 0x40 | 0x80


class Monitor:
    """Reports nothing where NVML is missing or withholds an answer; `lookback doctor` says so."""

    def __init__(self, pci_bus_id: str) -> None:
        self._handle: Any = None
        self._own: Any = None  # the same, or our MIG slice's
        try:
            import pynvml
        except ImportError:
            return
        self._nvml = pynvml
        with contextlib.suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            self._handle = self._own = pynvml.nvmlDeviceGetHandleByPciBusId(pci_bus_id)
            if pynvml.nvmlDeviceGetMigMode(self._handle)[0]:
                # Other slices' processes have their own multiprocessors, cache and memory.
                self._own = None
                uuid = probe().gpus.partition(",")[0]
                self._own = pynvml.nvmlDeviceGetHandleByUUID(f"MIG-{uuid}")

    def throttling(self) -> int | None:
        """NVML's reasons, or None if it gives none."""
        return self._ask("nvmlDeviceGetCurrentClocksEventReasons", self._handle)

    def processes(self) -> int:
        """Ours too, so zero if NVML does not see them. In a container their ids are the host's."""
        return len(self._ask("nvmlDeviceGetComputeRunningProcesses", self._own) or ())

    def _ask(self, question: str, handle: Any) -> Any:
        if handle is not None:
            with contextlib.suppress(self._nvml.NVMLError):
                return getattr(self._nvml, question)(handle)
        return None

    def disturbances(self, idle_workers: int = 0, full_clock: bool = False) -> Flag:
        """NVML goes on naming the power cap for a while after a loop that met it."""
        is_throttled = (self.throttling() or 0) & (OTHER_THROTTLING | POWER_CAP * (not full_clock))
        flags = Flag.THROTTLED if is_throttled else Flag(0)
        return flags | Flag.SHARED if self.processes() > 1 + idle_workers else flags
