"""array_sum and array_inner, into `out` so that nothing waits for the GPU."""

from typing import Any

from . import sweeps
from .harness.case.benchmark import Peer
from .inputs import Array
from .peers import cub, pytorch


class _Reduction(sweeps.Operation):
    def answer_shape(self) -> sweeps.Shape:
        if self.axis is None:
            return (1,)
        return (*self.shape[: self.axis], 1, *self.shape[self.axis + 1 :])

    def total(self, values: Array) -> Array:
        # Asking for a dtype, even the one that it would use, can send CuPy down a slower path.
        dtype = None if values.dtype in ("float32", "float64", "int64") else self.accumulator
        if self.axis is None:
            return values.sum(dtype=dtype).reshape(1)
        return values.sum(self.axis, dtype, keepdims=True)


class _Sum(_Reduction):
    primitive_name = "array_sum"
    cub_libraries = [cub.SUM]

    def answer(self) -> Array:
        return self.total(self.x)

    def run_counted(self, count: Any) -> None:
        self.function(self.x, self.out, count)

    def run(self, *params: Any) -> None:
        self.function(self.x, self.out, axis=self.axis)

    def peer_cub(self, *params: Any) -> Peer:
        self.require_flat()
        return self.writing_peer(cub.SUM.bind(f"sum_{self.dtype}", self.x, self.out, self.x.size))

    def peer_torch(self, *params: Any) -> Peer:
        torch, x = pytorch.load(self.x)
        return self.returning_peer(lambda: torch.sum(x, self.axis, dtype=x.dtype))


class _Inner(_Reduction):
    primitive_name = "array_inner"
    operand_count = 2

    def answer(self) -> Array:
        return self.total(self.x * self.y)

    def run_counted(self, count: Any) -> None:
        self.function(self.x, self.y, self.out, count)

    def run(self, *params: Any) -> None:
        self.function(self.x, self.y, self.out, axis=self.axis)

    def peer_torch(self, *params: Any) -> Peer:
        torch, x, y = pytorch.load(self.x, self.y)
        if self.axis is None and x.is_contiguous() and x.is_floating_point():
            x, y = x.view(-1), y.view(-1)
            return self.returning_peer(lambda: torch.dot(x, y))
        return self.returning_peer(lambda: torch.sum(x * y, self.axis, dtype=x.dtype))


class Sum(sweeps.Flat, _Sum):
    pass


class SumAxis(sweeps.Axis, _Sum):
    pass


class SumAspect(sweeps.Aspect, _Sum):
    pass


class SumWidth(sweeps.Width, _Sum):
    pass


class SumBatch(sweeps.Batch, _Sum):
    pass


class SumView(sweeps.View, _Sum):
    pass


class Inner(sweeps.Flat, _Inner):
    pass


class InnerAxis(sweeps.Axis, _Inner):
    pass


class InnerAspect(sweeps.Aspect, _Inner):
    pass


class InnerView(sweeps.View, _Inner):
    pass


TYPICAL = {"sum": (Sum, "float32"), "inner": (Inner, "float32")}
LARGE = {
    "sum": (Sum, "float32", 2**26),
    "inner": (Inner, "float32", 2**26),
    "sum columns": (SumAspect, 0, 2**13),
    "sum few columns": (SumAspect, 0, 2**24),
    "sum few rows": (SumAspect, 1, 4),
}
