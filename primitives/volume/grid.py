"""The layout of a NanoVDB grid, version 32. grid.cuh says the same to the kernels.

A grid is a header, a root and three levels of nodes, in that order. An upper node has 32^3 places
for lower nodes, a lower node has 16^3 for leaves, and a leaf holds 8^3 voxels.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..runtime.shapes import ceil_div

Shape = tuple[int, ...]

MAGICS = (b"NanoVDB0", b"NanoVDB1")  # the older and the present one
MAJOR_VERSION, MAJOR_SHIFT = 32, 21
_VERSION = MAJOR_VERSION << MAJOR_SHIFT | 8 << 10
HAS_BOX, _BREADTH_FIRST = 2, 32  # flags; a node's has the first too
_NO_CHECKSUM = 2**64 - 1

ALIGNMENT = 32  # of every node
TREE = 672  # where the tree's part of the header starts, from which its offsets count
LEAF, LOWER, UPPER, ROOT = range(4)  # the levels, in the header's order
LEAF_SIDE = 8
SPANS = (LEAF_SIDE, 128, 4096)  # voxels along the side of a node of each level


def places(level: int) -> int:
    """For the children of an inner node."""
    return (SPANS[level] // SPANS[level - 1]) ** 3


def _record(size: int, /, **fields: tuple[int, Any]) -> np.dtype:
    offsets, formats = zip(*fields.values(), strict=True)
    return np.dtype(
        {"names": list(fields), "offsets": offsets, "formats": formats, "itemsize": size}
    )


def _aligned(size: int) -> int:
    return ceil_div(size, ALIGNMENT) * ALIGNMENT


def _map(real: str) -> list[tuple[Any, ...]]:
    return [
        ("to_world", real, (3, 3)),
        ("to_index", real, (3, 3)),
        ("shift", real, 3),
        ("taper", real),
    ]


HEADER = _record(
    TREE + 64,
    magic=(0, "S8"),
    checksum=(8, "u8"),
    version=(16, "u4"),
    flags=(20, "u4"),
    grid_count=(28, "u4"),
    size=(32, "u8"),
    single_map=(296, _map("f4")),
    double_map=(384, _map("f8")),
    world_box=(560, "(2,3)f8"),
    voxel_size=(608, "3f8"),
    type=(636, "u4"),
    metadata_offset=(640, "u8"),
    offsets=(TREE, "4u8"),
    counts=(TREE + 32, "3u4"),
    voxels=(TREE + 56, "u8"),
)
ROOT_TILE = _record(32, key=(0, "u8"), child=(8, "i8"))


@dataclass(frozen=True)
class GridType:
    name: str  # NanoVDB's
    number: int
    dtype: np.dtype
    components: int

    @property
    def value_bytes(self) -> int:
        return self.components * self.dtype.itemsize

    @property
    def statistics_bytes(self) -> int:
        """Each node has room for its least and greatest value, and two floats."""
        return 2 * self.value_bytes + 8

    @cached_property
    def nodes(self) -> tuple[np.dtype, ...]:
        """The record of each level. The root's tiles follow the root."""
        root = _record(
            _aligned(28 + self.value_bytes + self.statistics_bytes),
            box=(0, "(2,3)i4"),
            tiles=(24, "u4"),
            background=(28, (self.dtype, (self.components,))),
        )
        return self._leaf(), self._inner(LOWER), self._inner(UPPER), root

    def _leaf(self) -> np.dtype:
        start = _aligned(80 + self.statistics_bytes)
        return _record(
            start + LEAF_SIDE**3 * self.value_bytes,
            origin=(0, "3i4"),  # of its active voxels, so the low bits may be set
            last=(12, "3u1"),  # from there to the far corner of those
            flags=(15, "u1"),
            active=(16, "(8,8)u1"),
            values=(start, (self.dtype, (*[LEAF_SIDE] * 3, self.components))),
        )

    def _inner(self, level: int) -> np.dtype:
        mask_bytes = places(level) // 8
        start = _aligned(32 + 2 * mask_bytes + self.statistics_bytes)
        # A place holds the offset of its child, or else a value.
        words = ceil_div(self.value_bytes, 8)
        return _record(
            start + places(level) * words * 8,
            box=(0, "(2,3)i4"),
            flags=(24, "u8"),
            has_child=(32 + mask_bytes, ("u1", mask_bytes)),
            table=(start, ("i8", (places(level), words))),
        )


FLOAT = GridType("float", 1, np.dtype(np.float32), 1)
INT32 = GridType("int32", 4, np.dtype(np.int32), 1)
VEC3 = GridType("Vec3f", 6, np.dtype(np.float32), 3)


class DenseGrid(NamedTuple):
    """The grid whose active voxels are those of a box with one corner at the origin."""

    type: GridType
    shape: Shape
    background: np.ndarray
    voxel_size: np.ndarray

    def nodes(self, level: int) -> Shape:
        """How many there are along each axis."""
        return tuple(ceil_div(extent, SPANS[level]) for extent in self.shape)

    def count(self, level: int) -> int:
        return math.prod(self.nodes(level))

    def start(self, level: int) -> int:
        """The offset of a level's first node. Below LEAF, it is the size of the grid."""
        start = HEADER.itemsize
        if level < ROOT:
            start += self.type.nodes[ROOT].itemsize + self.count(UPPER) * ROOT_TILE.itemsize
        above = range(level + 1, ROOT)
        return start + sum(self.count(each) * self.type.nodes[each].itemsize for each in above)

    @property
    def size(self) -> int:
        return self.start(LEAF - 1)

    def empty_place(self) -> np.ndarray:
        """The background, as a place in a node's table has it. A scalar needs only one word."""
        return np.frombuffer(self.background.tobytes().ljust(16, b"\0"), "i8")

    def head(self) -> bytes:
        """The header and the root, up to the root's tiles."""
        header, root = np.zeros((), HEADER), np.zeros((), self.type.nodes[ROOT])
        header["magic"], header["version"] = MAGICS[-1], _VERSION
        header["checksum"], header["flags"] = _NO_CHECKSUM, HAS_BOX | _BREADTH_FIRST
        header["grid_count"], header["type"] = 1, self.type.number
        header["size"] = header["metadata_offset"] = self.size
        header["voxel_size"] = self.voxel_size
        for transform in (header["single_map"], header["double_map"]):
            transform["to_world"] = np.diag(self.voxel_size)
            transform["to_index"] = np.diag(1 / self.voxel_size)
            transform["taper"] = 1
        header["world_box"][1] = self.voxel_size * self.shape
        header["offsets"] = [self.start(level) - TREE for level in range(ROOT + 1)]
        header["counts"] = [self.count(level) for level in range(ROOT)]
        header["voxels"] = math.prod(self.shape)
        root["box"][1] = np.subtract(self.shape, 1)
        root["tiles"], root["background"] = self.count(UPPER), self.background
        return header.tobytes() + root.tobytes()
