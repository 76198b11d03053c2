"""The shapes on which scan, sum and inner are measured. Each is one sweep with one operation."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from .base import PrimitiveBenchmark
from .harness.case.benchmark import Peer
from .inputs import Array, summands

Shape = tuple[int, ...]

SIZES = [2**10, 2**13, 2**16, 2**20, 2**22, 2**24, 100_000_007, 2**27, 2**28]
ASPECT_SIZE = 2**26
PADDING = 2  # elements after each row of a padded view
SHAPES = [
    "256x4096",
    "20x101x511",
    "16384x16384",
    "67108864x3",
    "3x67108864",
    "2097152x100",
    "262144x1001",
    "512x1001x511",
]


def parse_shape(text: str) -> Shape:
    return tuple(map(int, text.split("x")))


class Operation(PrimitiveBenchmark):
    """An operation along an axis, or on a whole array."""

    primitive_name: str
    operand_count = 1

    def prepare(
        self, dtype: str, shape: Shape, axis: int | None, view: str = "aligned", wider: str = ""
    ) -> None:
        self.function = self.require(self.primitive_name, math.prod(shape))
        self.dtype, self.shape, self.axis, self.view = wider or dtype, shape, axis, view
        self.accumulator = "float32" if self.dtype == "float16" else self.dtype
        operands = [self.operand(dtype, seed) for seed in range(self.operand_count)]
        self.x, self.y = operands[0], operands[-1]
        self.out = self.spoil(self.xp.empty(self.answer_shape(), self.dtype))
        self.outputs = [self.out]
        self.bytes = sum(array.nbytes for array in (*operands, self.out))

    @functools.cached_property
    def expected(self) -> Sequence[Array]:  # type: ignore[override]
        """Only once it is asked for: it can take 100 ms, and recording kernels checks nothing."""
        return [self.xp.asarray(self.answer()).astype(self.dtype, order="C", copy=False)]

    def answer_shape(self) -> Shape:
        return self.shape

    def answer(self) -> Array:
        """The plainest code for the operation, in the accumulator's dtype and `out`'s shape."""
        raise NotImplementedError

    def operand(self, dtype: str, seed: int) -> Array:
        if self.view == "padded":
            *outer, width = self.shape
            values = summands(self.xp, math.prod(outer) * (width + PADDING), dtype, seed)
            return values.reshape(*outer, -1)[..., :width]
        size = math.prod(self.shape)
        room = {"offset": size + 1, "strided": 2 * size}.get(self.view, size)
        values = summands(self.xp, room, dtype, seed)
        if self.view == "transposed":
            return values.reshape(self.shape[::-1]).T
        chosen = {"aligned": values, "offset": values[1:], "strided": values[::2]}[self.view]
        return chosen.reshape(self.shape)

    def with_xp(self) -> Peer:
        return self.returning_peer(lambda: self.answer().astype(self.dtype, copy=False))

    def require_flat(self) -> None:
        """For CUB, which has no axes or strides, and would add float16 in float16."""
        if self.axis is not None or not self.x.flags.c_contiguous or self.dtype == "float16":
            raise NotImplementedError


class Flat(Operation):
    params = [["int32", "float32", "int64", "float64", "uint8", "float16"], SIZES]
    param_names = ["dtype", "size"]
    quick_params = [["int32", "float32"], [2**10, 2**16, 2**20, 2**24, 2**28]]

    def setup(self, dtype: str, size: int) -> None:
        self.prepare(dtype, (size,), None)


class Axis(Operation):
    """Long and short rows, few and many columns, odd widths and a middle axis."""

    params = [SHAPES, [0, 1]]
    param_names = ["shape", "axis"]
    quick_params = [["256x4096", "16384x16384"], [0, 1]]

    def setup(self, shape: str, axis: int) -> None:
        self.prepare("float32", parse_shape(shape), axis)


class Aspect(Operation):
    """2^26 elements from two rows to two columns, which shows any cliff between strategies."""

    params = [[0, 1], [2**i for i in range(1, 26)]]
    param_names = ["axis", "rows"]
    quick_params = [[], []]

    def setup(self, axis: int, rows: int) -> None:
        self.prepare("float32", (rows, ASPECT_SIZE // rows), axis)


class Width(Operation):
    """Odd widths, whose rows start anywhere within a wide load, for each size of element."""

    params = [["uint8", "float16", "float32"], [3, 35, 131, 501, 1001], [0, 1], [2**30]]
    param_names = ["dtype", "width", "axis", "bytes"]
    quick_params = [[], [], [], []]

    def setup(self, dtype: str, width: int, axis: int, size: int) -> None:
        self.prepare(dtype, (size // np.dtype(dtype).itemsize // width, width), axis)


class Batch(Operation):
    """Down the short columns of many matrices, whose rows have odd widths."""

    params = [["uint8", "float16", "float32"], [3, 9, 40], [35, 1001, 1_000_001], [2**30]]
    param_names = ["dtype", "rows", "width", "bytes"]
    quick_params = [[], [], [], []]

    def setup(self, dtype: str, rows: int, width: int, size: int) -> None:
        self.prepare(dtype, (size // np.dtype(dtype).itemsize // (rows * width), rows, width), 1)


class View(Operation):
    """Inputs that are not plain arrays. The output always is one."""

    params = [
        ["1024x1024", "16384x16384"],
        [None, 0, 1],
        ["aligned", "offset", "transposed", "strided"],
    ]
    param_names = ["shape", "axis", "view"]
    quick_params = [[], [], []]

    def setup(self, shape: str, axis: int | None, view: str) -> None:
        self.prepare("float32", parse_shape(shape), axis, view)
