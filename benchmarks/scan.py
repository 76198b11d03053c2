"""array_scan."""

from typing import Any

import numpy as np

from . import sweeps
from .harness.case.benchmark import Peer
from .inputs import Array
from .peers import cub, pytorch

# PyTorch walks a column with one thread and a row with one block. Past these lengths that takes
# from a tenth of a second to many seconds a call, and it cannot be the best peer.
TORCH_LONGEST_COLUMN = 2**16
TORCH_LONGEST_ROW = 2**22


class _Scan(sweeps.Operation):
    primitive_name = "array_scan"
    cub_libraries = [cub.SCAN]

    def answer(self) -> Array:
        return self.xp.cumsum(self.x, self.axis, self.accumulator).reshape(self.shape)

    def check(self, *params: Any) -> None:
        if self.axis is None or not self.has_right_steps(self.axis):
            super().check(*params)

    def has_right_steps(self, axis: int) -> bool:
        """Each result is exactly the one before plus its value, unless some were rounded.

        CuPy's own scan along an axis takes longer than all the rest of a case.
        """
        first, earlier, later = ((slice(None),) * axis + (part,) for part in np.s_[:1, :-1, 1:])
        sums = self.xp.add(self.out[earlier], self.x[later], dtype=self.accumulator)
        return not ((self.out[later] != sums).any() or (self.out[first] != self.x[first]).any())

    def run_counted(self, count: Any) -> None:
        self.function(self.x, self.out, count=count)

    def run(self, *params: Any) -> None:
        self.function(self.x, self.out, axis=self.axis)

    def peer_cub(self, *params: Any) -> Peer:
        self.require_flat()
        return self.writing_peer(cub.SCAN.bind(f"scan_{self.dtype}", self.x, self.out, self.x.size))

    def peer_torch(self, *params: Any) -> Peer:
        torch, x, out = pytorch.load(self.x, self.out)
        axis = self.axis
        if self.dtype == "float16":  # it would add in float16
            raise NotImplementedError
        if axis is None:
            flat = out.view(-1)
            return self.writing_peer(lambda: torch.cumsum(x.reshape(-1), 0, out=flat))
        if x.shape[axis] > (TORCH_LONGEST_ROW if axis == x.ndim - 1 else TORCH_LONGEST_COLUMN):
            raise NotImplementedError
        return self.writing_peer(lambda: torch.cumsum(x, axis, out=out))


class Scan(sweeps.Flat, _Scan):
    pass


class ScanAxis(sweeps.Axis, _Scan):
    pass


class ScanAspect(sweeps.Aspect, _Scan):
    pass


class ScanWidth(sweeps.Width, _Scan):
    pass


class ScanBatch(sweeps.Batch, _Scan):
    pass


class ScanView(sweeps.View, _Scan):
    pass


class ScanLayout(_Scan):
    """Column scans of odd widths that cannot treat the input as one run of memory."""

    params = [
        ["uint8", "float16", "float32", "float64"],
        [35, 131, 1001],
        ["in place", "padded"],
        [2**30],
    ]
    param_names = ["dtype", "width", "layout", "bytes"]
    quick_params = [[], [], [], []]

    def setup(self, dtype: str, width: int, layout: str, size: int) -> None:
        shape = size // np.dtype(dtype).itemsize // width, width
        self.prepare(dtype, shape, 0, "padded" if layout == "padded" else "aligned")
        self.source = self.out if layout == "in place" else self.x

    def restore(self, *params: Any) -> None:
        if self.source is self.out:
            self.xp.copyto(self.out, self.x)

    def run(self, *params: Any) -> None:
        self.function(self.source, self.out, axis=0)


class ScanWidening(_Scan):
    """Column scans into a dtype twice as wide, with 1 GiB of output."""

    params = [["uint8 to int16", "float16 to float32", "int32 to int64"], [3, 131, 1001], [2**30]]
    param_names = ["dtypes", "width", "bytes"]
    quick_params = [[], [], []]

    def setup(self, dtypes: str, width: int, size: int) -> None:
        dtype, wider = dtypes.split(" to ")
        self.prepare(dtype, (size // np.dtype(wider).itemsize // width, width), 0, wider=wider)

    def run(self, *params: Any) -> None:
        self.function(self.x, self.out, axis=0, dtype=self.dtype)


TYPICAL = {"scan": (Scan, "int32")}
LARGE = {
    "scan": (Scan, "int32", 2**26),
    "scan float32": (Scan, "float32", 2**26),
    "scan columns": (ScanAspect, 0, 2**13),
    "scan few columns": (ScanAspect, 0, 2**24),
    "scan few rows": (ScanAspect, 1, 4),
}
