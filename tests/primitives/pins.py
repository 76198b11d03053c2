"""Digests of what the primitives launch, and of the code that their kernels compile to.

After a change to either has been measured on a GPU, write pins.txt again:

    python -m tests.primitives.pins
"""

import hashlib
import random
import re
from collections import Counter, defaultdict
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np

from primitives import release_scratch
from primitives.jit.cache import content_digest
from primitives.jit.compiler import compile_source, compiler_identity
from primitives.jit.modules import KERNEL_FILES, full_options, kernel_source
from primitives.precompile.build import FAMILIES, make_calls
from primitives.precompile.dry_device import DryDevice
from primitives.runtime.tuning import tuning_for
from tests.primitives.drawn_calls import draw_all

FILE = Path(__file__).with_name("pins.txt")
# For each architecture: its multiprocessors, the dtypes for each builds.py, and the drawn calls.
GPUS = {90: (132, ("u1", "i4", "f4", "f8"), 600), 75: (40, ("i4", "f4"), 200)}
_VARIABLE = r"^\s*(?:\.extern )?\.(?:global|const|shared) [^=\n]*?([\w$]+)(?:\[\d*\])?(?: =.*)?;$"


class Notebook(DryDevice):
    """Notes each launch under its kernel's name, with the scratch that its call asks for."""

    def __init__(self, architecture):
        super().__init__(tuning_for(architecture), GPUS[architecture][0])
        self.notes, self.fields, self.scratch, self.capturing = defaultdict(list), set(), 0, False
        self._traits = cache(_traits)

    def current_stream(self):
        return int(self.capturing)

    def is_capturing(self, stream):
        return self.capturing

    def graph_memory(self, size, stream):
        self.scratch += size
        return super().graph_memory(size, stream)

    def allocate(self, size, stream):
        self.scratch += size
        return super().allocate(size, stream)

    def prepare(self, launch):
        super().prepare(launch)
        self.fields.add((launch.kernel.file, tuple(launch.params)))
        shape = launch.blocks, launch.threads, launch.shared_bytes, launch.early
        text = f"{self._traits(launch.kernel)} {shape} {launch.packed_params().hex()}"

        def note(stream, *call):
            self.notes[launch.kernel.name].append(f"{text} {self.scratch}")
            self.scratch = 0
            release_scratch()  # or a smaller call would not have to ask

        return note


def _traits(kernel):
    return " ".join(f"{name}={value}" for name, value in sorted(kernel.traits))


@cache
def notebooks(architecture):
    """One for each name in a builds.py, and one for the drawn calls."""
    _, dtypes, draws = GPUS[architecture]
    books = {name: Notebook(architecture) for name in (*FAMILIES, "drawn")}
    for family in FAMILIES:
        for dtype in dtypes:
            make_calls(books[family], family, np.dtype(dtype), axes=dtype == "f4")
    draw_all(books["drawn"], random.Random(architecture), draws)
    return books


def digest(texts):
    return hashlib.sha256(repr(list(texts)).encode()).hexdigest()[:16]


def launch_pins():
    return {
        f"launches sm_{architecture} {family} {kernel}": f"{len(notes)}, {digest(notes)}"
        for architecture in GPUS
        for family, book in notebooks(architecture).items()
        for kernel, notes in sorted(book.notes.items())
    }


def _features(kernel):
    """Each trait's value, and each switch that is on with each other one and with the width.

    Larger numbers count as one, since they mostly change only how often code repeats.
    """
    values = {(name, min(x, 3) if isinstance(x, int) else str(x)) for name, x in kernel.traits}
    switches = sorted(name for name, x in kernel.traits if x is True)
    width = min((x.itemsize for _, x in kernel.traits if isinstance(x, np.dtype)), default=0)
    return {*values, *combinations(switches, 2), *((name, "bytes", width) for name in switches)}


@cache
def sources(architecture, file):
    """Of a few of the builds that were launched, which between them have every feature."""
    launched = {k for book in notebooks(architecture).values() for k in book.kernels}
    ordered = sorted((kernel for kernel in launched if kernel.file == file), key=_traits)
    wanted = {kernel: {file, *_features(kernel)} for kernel in ordered}
    chosen, covered = [], set()
    while not covered.issuperset(set().union(*wanted.values())):
        chosen.append(max(wanted, key=lambda kernel: len(wanted[kernel] - covered)))
        covered |= wanted[chosen[-1]]
    return [kernel_source(file, dict(kernel.traits)) for kernel in chosen]


def nameless_ptx(source, architecture):
    """Without comments and unused constants, and with other names replaced by numbers."""
    ptx = compile_source(source, full_options(), f"compute_{architecture}").image.decode()
    ptx = re.sub("//.*", "", ptx.rstrip("\0"))
    uses = Counter(re.findall(r"[\w$]+", ptx))
    ptx = re.sub(_VARIABLE, lambda found: found[0] * (uses[found[1]] > 1), ptx, flags=re.MULTILINE)
    numbers, variables = {}, set(re.findall(_VARIABLE, ptx, re.MULTILINE))

    def number(word):
        is_name = word in variables or word.startswith("_Z")
        return f"name{numbers.setdefault(word, len(numbers))}" if is_name else word

    return " ".join(map(number, re.findall(r"[\w$]+|\S", ptx)))


def source_pin(builds):
    """While this holds, the code cannot have changed, and nothing needs compiling."""
    return content_digest("".join(builds), full_options())[:16]


def code_pin(builds, architecture):
    return digest(nameless_ptx(source, architecture) for source in builds)


def read():
    return dict(line.split(": ") for line in FILE.read_text().splitlines())


def write():
    pins = {"compiler": compiler_identity(), **launch_pins()}
    for architecture in GPUS:
        for file in KERNEL_FILES:
            builds = sources(architecture, file)
            pins[f"source sm_{architecture} {file}"] = source_pin(builds)
            pins[f"code sm_{architecture} {file}"] = code_pin(builds, architecture)
    FILE.write_text("".join(f"{key}: {value}\n" for key, value in pins.items()))


if __name__ == "__main__":
    write()
