"""Times changes to primitives/runtime/tuning.py on the current GPU, one column for each.

    python -m tools.tune scan scan_threads=256 scan_tile_bytes=45056,tree_bits=4

Without changes it tries the family's usual ones. `--write` puts the best into this GPU's table, so
`python -m tools.tune all --write`, repeated until it changes nothing, regenerates that.
`--only REGEX` picks cases. `--compile` fills the kernel cache for sm_90 and needs no GPU.
"""

import argparse
import re
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from primitives.ahead.recorder import Recorder
from primitives.jit import get_module
from primitives.jit.cache import cached_image
from primitives.jit.modules import full_options, kernel_source
from primitives.runtime import cuda, tuning
from primitives.runtime.device import Kernel
from primitives.runtime.layout import dense_strides
from primitives.runtime.tuning import HOPPER, Tuning, tuning_for

from .tune_cases import CANDIDATES, FAMILIES, PADDING, Array, Case

_WORTH_WRITING = 0.99  # of the mean time; smaller gains are within the noise

# Reads more than L2 holds, then idles while the host queues the call.
_EVICT = """extern "C" __global__ void evict(const int4* data, int count, int* sink) {
  int seen = 0;
  for (int i = blockIdx.x * 256 + threadIdx.x; i < count; i += gridDim.x * 256) seen |= data[i].x;
  if (seen) *sink = seen;
  if (blockIdx.x == 0) for (long long start = clock64(); clock64() - start < 400000;) {}
}"""


def _strides(array: Array) -> tuple[int, ...]:
    order = list(range(len(array.shape)))[:: -1 if array.view == "transposed" else 1]
    room = (*array.shape[:-1], array.shape[-1] + PADDING * (array.view == "padded"))
    return dense_strides(room, np.dtype(array.dtype).itemsize, order)


def _skew(array: Array) -> int:
    return np.dtype(array.dtype).itemsize * (array.view == "offset")


def _build(job: tuple[Kernel, int]) -> None:
    kernel, architecture = job
    cached_image(
        kernel_source(kernel.file, dict(kernel.traits)), full_options(), f"sm_{architecture}"
    )


def compile_ahead(cases: list[Case], tunings: list[Tuning], architecture: int, size: int) -> None:
    kernels: set[Kernel] = set()
    for each in tunings:
        recorder = Recorder(each, size)
        for case in cases:
            case.call(
                *(
                    recorder.array(a.dtype, *a.shape, strides=_strides(a), skew=a.view == "offset")
                    for a in case.arrays
                )
            )
        kernels |= set(recorder.kernels)
    with ProcessPoolExecutor() as pool:
        list(pool.map(_build, [(kernel, architecture) for kernel in kernels]))


class Stopwatch:
    def __init__(self) -> None:
        import cupy

        self.cupy = cupy
        self._evict = get_module(_EVICT).get_function("evict")
        self._ballast = cupy.zeros(48 * 2**20, np.int32)
        self._filled = lru_cache(maxsize=6)(self._fill)

    def _fill(self, dtype: str, fill: str, size: int, position: int) -> Any:
        if fill == "output":
            return self.cupy.empty(size, dtype)
        kind, _, number = fill.partition(" ")
        rng = self.cupy.random.default_rng(position)
        if kind == "bits":
            words = self.cupy.random.randint(
                0, 2**16, size * np.dtype(dtype).itemsize // 2, np.int32
            )
            bits = words.astype(np.uint16).view(f"u{dtype[1]}")
            return bits >> bits.dtype.type(8 * bits.itemsize - int(number))
        if kind == "skewed":  # each bit is set in one key of 16
            words = [self.cupy.random.randint(0, 2**31 - 1, size, np.int32) for _ in range(4)]
            return words[0] & words[1] & words[2] & words[3]
        if kind == "normal":
            return rng.standard_normal(size, np.float32)
        uniform = rng.random(size, np.float32)
        if kind == "offsets":
            jitter = (uniform * (int(number) // 2 + 1)).astype(dtype)
            return self.cupy.minimum(
                self.cupy.arange(size, dtype=dtype) * int(number) + jitter, 2**24
            )
        if kind == "runs":
            return self.cupy.cumsum(uniform <= 1 / int(number), dtype=np.int32).astype(dtype)
        return (uniform * 100).astype(dtype)

    def make(self, array: Array, position: int) -> Any:
        size = 16 + (1 << (array.nbytes // np.dtype(array.dtype).itemsize - 1).bit_length())
        memory = self._filled(array.dtype, array.fill, size, position).data + _skew(array)
        return self.cupy.ndarray(array.shape, array.dtype, memory, _strides(array))

    def microseconds(
        self, call: Any, arrays: list[Any], samples: int, restore: bool = False
    ) -> float:
        events = [(self.cupy.cuda.Event(), self.cupy.cuda.Event()) for _ in range(samples)]
        original = arrays[0]
        if restore:
            arrays = [original.copy(), *arrays[1:]]
        call(*arrays)
        for start, end in events:
            if restore:
                arrays[0].data.copy_from_async(original.data, original.nbytes)
            self._evict((1024,), (256,), (self._ballast, np.int32(12 * 2**20), self._ballast))
            start.record()
            call(*arrays)
            end.record()
        events[-1][1].synchronize()
        return 1000 * float(np.median([self.cupy.cuda.get_elapsed_time(*pair) for pair in events]))


def parse_change(text: str) -> dict[str, int]:
    return {field: int(value) for field, value in (part.split("=") for part in text.split(","))}


def rewritten(source: str, change: dict[str, int], hopper: bool) -> str:
    """The text of tuning.py with these values for Hopper, or else for the other architectures."""
    for field, value in change.items():
        line = rf"^(    {field}: int = )[^#\n]*[^#\s]" if hopper else rf"^(    {field}=)[^,\n]*"
        source, found = re.subn(line, rf"\g<1>{value}", source, flags=re.MULTILINE)
        if not found:
            source = source.replace("    HOPPER,\n", f"    HOPPER,\n    {field}={value},\n")
    return source


def best_change(watch: Stopwatch, cases: list[Case], texts: list[str]) -> dict[str, int]:
    """Prints a column of times for each change. The result is empty if none is worth making."""
    changes = [{}, *map(parse_change, texts)]
    devices = [cuda.CudaDevice(0) for _ in changes]
    for device, change in zip(devices, changes, strict=True):
        device.tuning = replace(device.tuning, **change)
    pair = [watch.make(Array((2**28,), fill=fill), 0) for fill in ("random", "output")]
    copy = 2**31 / watch.microseconds(lambda a, b: b.data.copy_from_async(a.data, 2**30), pair, 9)
    print(f"copy: {copy / 1000:.0f} GB/s. Cells: % of copy, or else microseconds.")
    print(*(f"{i}: {text}" for i, text in enumerate(["as it is", *texts])), sep="; ")
    scores = np.zeros(len(devices))
    for case in cases:
        arrays = [watch.make(array, position) for position, array in enumerate(case.arrays)]
        large, cells = case.moved >= 2**28, []
        for index, cuda.devices[0] in enumerate(devices):
            time = watch.microseconds(case.call, arrays, 5 if large else 11, not case.moved)
            scores[index] += np.log(time) / len(cases)
            cells.append(f"{100 * case.moved / time / copy:5.1f}%" if large else f"{time:6.1f}")
        print(f"{case.name:34}", *cells, flush=True)
    ratios = np.exp(scores - scores[0])
    print(f"{'time, geometric mean':34}", *(f"{ratio:6.3f}" for ratio in ratios))
    return changes[int(ratios.argmin())] if ratios.min() < _WORTH_WRITING else {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=[*FAMILIES, "all"])
    parser.add_argument("changes", nargs="*", metavar="FIELD=VALUE[,...]")
    parser.add_argument("--only", default="")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_intermixed_args()
    watch = None if options.compile else Stopwatch()
    for family in CANDIDATES if options.family == "all" else [options.family]:
        texts = options.changes or CANDIDATES.get(family, "").split()
        cases = [case for case in FAMILIES[family] if re.search(options.only, case.name)]
        if watch is None:
            changed = [replace(tuning_for(90), **parse_change(text)) for text in texts]
            compile_ahead(cases, [tuning_for(90), *changed], 90, 132)
            continue
        best = best_change(watch, cases, texts)
        print(f"best for {family}:", best or "the table as it is")
        if options.write:
            table, hopper = Path(tuning.__file__), cuda.CudaDevice(0).tuning == HOPPER
            table.write_text(rewritten(table.read_text(), best, hopper))


if __name__ == "__main__":
    main()
