"""array_scan."""

from typing import Any

from . import sweeps
from .harness.benchmark import Peer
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

    def run(self, *params: Any) -> None:
        self.function(self.x, self.out, axis=self.axis)

    def with_cub(self) -> Peer:
        self.require_flat()
        return self.writing_peer(cub.SCAN.bind(f"scan_{self.dtype}", self.x, self.out, self.x.size))

    def with_torch(self) -> Peer:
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


class ScanView(sweeps.View, _Scan):
    pass
