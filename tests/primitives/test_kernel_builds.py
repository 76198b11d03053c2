"""NVRTC builds every kernel for every architecture, with no GPU."""

import re
from functools import cache

import numpy as np
import pytest

from primitives import cast, radix_sort, reduce, run_length, scan, segmented_sort
from primitives.ahead import calls
from primitives.ahead.recorder import Recorder
from primitives.jit.compiler import compile_source
from primitives.jit.modules import KERNELS, full_options, kernel_source
from primitives.runtime.tuning import tuning_for
from primitives.verify import non_finite_in

pytest.importorskip("cuda.bindings.nvrtc", reason="needs cuda-bindings and NVRTC")

N = 2**28


@cache
def planned_kernels(architecture, thorough):
    device = Recorder(tuning_for(architecture))
    array = device.layout

    def scan_and_reduce(source, axis):
        scan._plan(source, array(source.dtype, *source.shape), True, axis, None, False)
        reduce._job(source, source, None, None, axis, None, thorough)

    def encode(values):
        run_length._plan(None, values, values, array("i4", N))

    def sort(keys, values, *sizes):
        for size in sizes:
            radix_sort._plan(array(keys, size), array(values, size), None, 0, None, False)
        for segments in (10, N):
            starts = array("i4", segments)
            segmented_sort._plan(array(keys, N), array(values, N), None, starts, None, False)

    sort("f8", "i4", N)
    scan_and_reduce(array("f2", N // 17, 17), 1)
    scan_and_reduce(array("bfloat16", N // 64, 64), 0)
    scan_and_reduce(array("f2", N // 1001, 1001), 0)
    scan_and_reduce(array("f2", N // 315, 9, 35), 1)
    scan_and_reduce(array("bfloat16", 64, N // 64), 0)
    scan._plan(*[array("f2", N // 67, 67)] * 2, True, 0, None, True)
    scan_and_reduce(array("f4", N), None)
    encode(array("f2", N))
    cast._plan(array("f8", N), array("bfloat16", N), None)
    calls.geometry(device.array, np.dtype("i4"), 0)
    calls.geometry(device.array, np.dtype("f4"), 1)
    non_finite_in(result := device.array("f2", N), N, result)
    if thorough:
        sort("f4", "i4", 2**13, 2**16, 2**20, N)
        sort("f2", "i8", N)
        for dtype in ("u1", "f4", "f8"):
            encode(array(dtype, N))
            reduce._job(*[array(dtype, N)] * 2, None, None, None, None, False)
            cast._plan(array(dtype, N, skew=1), array("i2", N), None)
            for shape, axis in [((N // 3, 3), 0), ((N // 100, 100), 1), ((2, N), 0)]:
                scan_and_reduce(array(dtype, *shape), axis)
            for length in (7, 35):
                scan_and_reduce(array(dtype, N // length, length), 1)
            for width in (23, 35, 501, 1001, 1024):
                scan_and_reduce(array(dtype, N // width, width), 0)
        for width in (35, 1001):
            shape = (N // width, width)
            scan._plan(array("u1", *shape), array("i4", *shape), True, 0, np.dtype("i4"), False)
        scan_and_reduce(array("f4", 2**14, 2**14, strides=(4, 2**16)), 1)
        scan_and_reduce(array("f4", 2**14, 2**13, strides=(2**16, 4)), None)
    return list(device.kernels)


def build(kernel, architecture):
    source = kernel_source(kernel.file, dict(kernel.traits))
    return compile_source(source, full_options(["--ptxas-options=-v"]), f"sm_{architecture}")


FILES = sorted(path.stem for path in KERNELS.glob("*.cu"))


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("architecture", [75, 80, 90, 120])
def test_builds_cleanly_and_on_hopper_without_spills(architecture, file):
    kernels = [k for k in planned_kernels(architecture, architecture == 90) if k.file == file]
    assert kernels, f"no plan above uses {file}.cu"
    for kernel in kernels:
        image, log = build(kernel, architecture)
        assert kernel.entry.encode() in image
        assert "warning" not in log, log
        if architecture == 90:
            local = re.findall(r"(\d+) bytes (?:stack frame|spill)", log)
            assert set(local) == {"0"}, f"{kernel}\n{log}"


def test_inline_ptx_stays_in_one_header():
    with_asm = [p.name for p in KERNELS.rglob("*.cu*") if re.search(r"\basm\b", p.read_text())]
    assert with_asm == ["ptx.cuh"]
