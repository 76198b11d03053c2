"""Dense values into NanoVDB grids. A case's bytes are the values, read once and written once."""

import math
from typing import Any

import numpy as np

from .base import PrimitiveBenchmark, primitive
from .harness.case.benchmark import Peer
from .inputs import Array, summands
from .peers import pytorch
from .sweeps import Shape, parse_shape

SIDE = 8  # of a leaf
_LEAF_COUNT = slice(704, 708)  # in a grid's header
_HEADER_WORDS = {"float32": 24, "vec3": 32}  # of a leaf; the first three are its origin


def _cube(size: int) -> Shape:
    """The most even shape of a power of two."""
    return tuple(2 ** ((size.bit_length() - 1 + axis) // 3) for axis in range(3))


class _Volume(PrimitiveBenchmark):
    """The peers do less: they cut the values into cubes and gather those, but fill no grid."""

    def prepare(self, call: str, kind: str, shape: Shape) -> None:
        build = self.require("volume_from_dense", math.prod(shape))
        xp, self.kind, self.builds = self.xp, kind, call == "build"
        copy = primitive(f"copy_dense_volume_to_nano_vdb_{'v' if kind == 'vec3' else 'f'}")
        self.function = build if self.builds else copy
        shape += (3,) * (kind == "vec3")
        self.x = summands(xp, math.prod(shape), "float32").reshape(shape)
        self.grid = build(xp.zeros_like(self.x))
        self.padding = [(0, -extent % SIDE) for extent in shape[:3]] + [(0, 0)] * (kind == "vec3")
        self.places = tuple(self.leaves()[:, :3].view("int32").T.astype("int64") // SIDE)
        self.expected = [self.gathered(self.padded(), self.places)]
        self.bytes = 2 * self.x.nbytes

    def leaves(self) -> Array:
        """They end the grid, and each is a row here."""
        count = int(self.grid[_LEAF_COUNT].view("uint32")[0])
        words = _HEADER_WORDS[self.kind] + SIDE**3 * math.prod(self.x.shape[3:])
        return self.grid.view("float32")[-count * words :].reshape(count, words)

    @property
    def outputs(self) -> list[Array]:  # type: ignore[override]
        return [self.leaves()[:, _HEADER_WORDS[self.kind] :]]

    def padded(self) -> Array:
        return self.xp.pad(self.x, self.padding) if np.any(self.padding) else self.x

    @staticmethod
    def gathered(values: Any, places: tuple[Any, ...]) -> Any:
        x, y, z = (extent // SIDE for extent in values.shape[:3])
        i, j, k = places
        return values.reshape(x, SIDE, y, SIDE, z, -1)[i, :, j, :, k]

    def run(self, *params: Any) -> None:
        if self.builds:
            self.grid = None  # or the last one would still hold its memory
            self.grid = self.function(self.x)
        else:
            self.function(self.grid, self.x)

    def with_xp(self) -> Peer:
        return self.returning_peer(lambda: self.gathered(self.padded(), self.places))

    def peer_torch(self, *params: Any) -> Peer:
        torch, x, *places = pytorch.load(self.x, *self.places)
        padding = [each for pair in reversed(self.padding) for each in pair]
        pad = torch.nn.functional.pad if any(padding) else lambda x, _: x
        return self.returning_peer(lambda: self.gathered(pad(x, padding), tuple(places)))


class Volume(_Volume):
    """Cubes, or nearly. The call either copies into a grid that exists, or builds a new one."""

    params = [["copy", "build"], ["float32", "vec3"], [2**15, 2**18, 2**24, 2**27]]
    param_names = ["call", "kind", "size"]
    quick_params = [["copy"], ["float32"], [2**18, 2**27]]

    def setup(self, call: str, kind: str, size: int) -> None:
        self.prepare(call, kind, _cube(size))


class VolumeShape(_Volume):
    """float32 values that do not fill their leaves, with aligned rows and without."""

    params = [["copy", "build"], ["99x100x101", "500x500x500", "511x511x511", "4100x4100x8"]]
    param_names = ["call", "shape"]
    quick_params = [[], []]

    def setup(self, call: str, shape: str) -> None:
        self.prepare(call, "float32", parse_shape(shape))


TYPICAL = {"volume": (Volume, "copy", "float32")}
LARGE = {"volume": (Volume, "build", "float32", 2**26)}
