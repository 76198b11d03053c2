"""What a seeded set of layouts launches, and the kernels' code, are as pins.txt has them.

A change that is meant to alter either needs measuring on a GPU. Afterwards, write the file again:

    python -m tests.primitives.test_pins
"""

import hashlib
import random
import re
from collections import defaultdict
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

import primitives as p
from primitives.dtypes import BOOL, NUMERIC
from primitives.jit.modules import KERNEL_FILES, ROOT
from primitives.precompile.build import FAMILIES
from primitives.precompile.dry_device import DryDevice
from primitives.runtime.layout import Layout, dense_strides
from primitives.runtime.tuning import tuning_for
from primitives.runtime.views import View
from primitives.verify import non_finite_in

PINS = Path(__file__).with_name("pins.txt")
DRAWS = 600
VIEWS = ("dense",) * 6 + ("offset", "padded", "transposed", "strided", "reversed")


class Notebook(DryDevice):
    """Notes each launch under its kernel's name, with the scratch that its call asks for."""

    def __init__(self, architecture, multiprocessors):
        super().__init__(tuning_for(architecture), multiprocessors)
        self.launches, self.notes, self.scratch, self.stream = [], defaultdict(list), 0, 0

    def is_capturing(self, stream):
        return stream == 7

    def graph_memory(self, size, stream):
        self.scratch = size
        return super().graph_memory(size, stream)

    def current_stream(self):
        return self.stream

    def prepare(self, launch):
        super().prepare(launch)
        shape = launch.blocks, launch.threads, launch.shared_bytes, launch.early
        traits = " ".join(f"{name}={value}" for name, value in sorted(launch.kernel.traits))

        def note(stream, *call):
            self.launches.append(launch)
            words = launch.packed_params().hex()
            self.notes[launch.kernel.name].append(f"{traits} {shape} {words} {self.scratch}")
            self.scratch = 0

        return note


def draw_shape(rng):
    def extent():
        size = int(2 ** rng.uniform(0, rng.choice([4, 7, 11, 20])))
        return 2 ** size.bit_length() if rng.random() < 0.3 else size

    inner = [extent() for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3]))]
    total = int(2 ** rng.choice([rng.uniform(0, 30), rng.uniform(24, 30)]))
    while np.prod(inner, dtype=object) > 2**30:
        inner.pop()
    return (max(total // int(np.prod(inner)), 1), *inner)


def draw_array(device, rng, dtype, shape, view):
    size = np.dtype(dtype).itemsize
    room = (*shape[:-1], shape[-1] + rng.randint(1, 8) * (view == "padded"))
    order = list(range(len(shape)))[:: -1 if view == "transposed" else 1]
    step = {"strided": 2, "reversed": -1}.get(view, 1)
    strides = tuple(step * stride for stride in dense_strides(room, size, order))
    skew = rng.randrange(1, 16 // size) * (view == "offset")
    return device.array(dtype, *shape, strides=strides, skew=skew)


def draw_calls(device, rng):
    """Calls that leave their results on the device."""
    dtype, shape = rng.choice([*NUMERIC, *map(np.dtype, ("u1", "f2", "f4"))]), draw_shape(rng)
    view, axis = rng.choice(VIEWS), rng.choice([None, 0, *range(len(shape))])
    wider = rng.choice([None] * 4 + [rng.choice([d for d in NUMERIC if np.can_cast(dtype, d)])])

    def array(dtype, shape=shape):
        return draw_array(device, rng, dtype, shape, rng.choice([view, "dense", *VIEWS[-7:]]))

    x, size = draw_array(device, rng, dtype, shape, view), int(np.prod(shape))
    count = rng.choice([None, None, rng.randint(0, size if axis is None else shape[axis])])
    total = device.array(dtype, 1) if axis is None else None
    p.array_scan(x, array(wider or dtype), rng.random() < 0.5, axis=axis, dtype=wider)
    p.array_scan(x, rng.choice([x, None]), axis=axis)
    p.array_sum(x, total, count, axis, dtype=None if total else wider)
    p.array_inner(x, array(dtype), total, count, axis)
    p.array_cast(x, array(rng.choice([*NUMERIC, BOOL])))
    p.runlength_encode(x, array(dtype), array("i4"), device.array("i4", 1), count)

    pairs = rng.choice([None, size // 2])
    keys, values = device.array(dtype, size), rng.choice([None, "f4", "i8"])
    values, descending = values and device.array(values, size), rng.random() < 0.3
    bits = rng.choice([None, rng.randint(1, 8 * dtype.itemsize)])
    p.radix_sort_pairs(keys, values, pairs, 0, bits, descending=descending)
    starts = device.array(rng.choice(["i4", "i8"]), shape[0])
    p.segmented_sort_pairs(keys, values, pairs, starts, rng.choice([None, starts]))

    vectors = draw_array(device, rng, dtype, (*shape[:2], 3), view)
    p.quat_between_vectors(vectors, rng.choice([vectors, (0, 1, 2)]))
    warp_like = Layout(device, dtype, (*shape[:2], 3), element_rank=1)
    p.array_scan(View(None, warp_like, 2**47))


def draw_columns(device, rng):
    """Narrow elements down a middle axis, where the choice among kernels is most delicate."""
    dtype, view = rng.choice(["u1", "f2", "f4"]), rng.choice(VIEWS[:8])
    length, width = (int(2 ** rng.uniform(1, rng.choice([8, 16]))) for _ in range(2))
    shape = max(int(2 ** rng.uniform(20, 30)) // length // width, 1), length, width
    x = draw_array(device, rng, dtype, shape, view)
    p.array_scan(x, rng.choice([x, None, None]), axis=1)
    p.array_sum(x, axis=1)


@cache
def notebook(architecture, multiprocessors):
    device, rng = Notebook(architecture, multiprocessors), random.Random(architecture)
    device.stream = 7  # a capture, so that each call says how much scratch it takes
    for _ in range(DRAWS if architecture == 90 else DRAWS // 3):
        draw_calls(device, rng)
        for _ in range(3):
            draw_columns(device, rng)
    device.stream = 0
    for dtype in ("i2", "i4", "u8"):
        p.MeshAdjacency(device.array(dtype, rng.randint(1, 10**7), 3))
    for dtype in ("f2", "f8"):
        non_finite_in(result := device.array(dtype, 10**6), rng.randint(1, 10**6), result)
    p.release_scratch()
    return device


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def pins():
    for architecture, multiprocessors in [(90, 132), (75, 40)]:
        for name, notes in sorted(notebook(architecture, multiprocessors).notes.items()):
            yield f"sm_{architecture} {name}: {len(notes)} launches, {digest(repr(notes))}"
    for path in sorted(ROOT.rglob("*.cu*"), key=lambda path: (path.name, path.parent.name)):
        name = path.name if path.suffix == ".cu" else f"{path.parent.name}/{path.name}"
        yield f"{name}: {digest(' '.join(re.sub('//.*', '', path.read_text()).split()))}"


def test_launches_and_kernel_code_are_as_pinned():
    """A new kernel needs no pin at once."""
    assert set(PINS.read_text().splitlines()) - set(pins()) == set()


def test_each_launch_names_the_fields_of_its_kernels_params_in_order():
    device = Notebook(90, 132)
    for call, dtype in product(FAMILIES.values(), ("i4", "f4")):
        call(device.array, np.dtype(dtype), 2**20)
    p.release_scratch()
    named = {(x.kernel.file, tuple(x.params)) for x in notebook(90, 132).launches + device.launches}
    for file, names in named:
        path = ROOT / KERNEL_FILES[file]
        sources = (each.read_text() for each in (path, *path.parent.glob("*.cuh")))
        body = re.search(r"struct Params \{(.*?)\};", "".join(sources), re.DOTALL)[1]
        assert tuple(re.findall(r"(\w+)(?:\[\w+\])?[,;]", re.sub("//.*", "", body))) == names


if __name__ == "__main__":
    PINS.write_text("".join(f"{line}\n" for line in pins()))
