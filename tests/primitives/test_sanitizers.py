"""compute-sanitizer finds nothing in any kernel. Running this file is the workload."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.gpu
@pytest.mark.parametrize("target", ["native", "compute_75"])
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
def test_clean_under(tool, target):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer")
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9"]
    command += [
        "--kernel-name",
        "kns=lookback",
        sys.executable,
        "-m",
        "tests.primitives.test_sanitizers",
        target,
    ]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0 and "workload finished" in done.stdout, (done.stdout + done.stderr)[
        :6000
    ]


def workload(target):
    import cupy

    import primitives as p
    from primitives.runtime import cuda
    from tests.primitives.backends import AS_IF_LARGE

    cuda.devices[0] = device = cuda.CudaDevice(0, None if target == "native" else target)
    device.tuning = device.tuning.changed(**AS_IF_LARGE)
    # Without the pool an allocation ends where its array does, so memcheck sees any overrun.
    cupy.cuda.set_allocator(None)
    rng = np.random.default_rng(0)

    def array(dtype, *shape, skew=0, below=100):
        values = rng.integers(0, below, int(np.prod(shape)) + skew, np.uint64).astype(dtype)
        return cupy.asarray(values)[skew:].reshape(shape)

    for dtype, skew in [("f4", 0), ("u1", 1)]:
        flat = array(dtype, 70_001, skew=skew, below=3)
        p.array_scan(flat, array(dtype, 70_001, skew=skew))
        p.array_inner(flat, flat)
        p.array_cast(flat, array("f2", 70_001))
        p.runlength_encode(flat, array(dtype, 70_001), array("i4", 70_001))
    for shape, axis in [
        ((9001, 3), 0),
        ((700, 101), 0),
        ((600, 64), 0),
        ((500, 100), 1),
        ((900, 16, 3), 1),
        ((3, 5001), 0),
    ]:
        p.array_scan(array("f4", *shape), axis=axis)
        p.array_sum(array("f4", *shape), axis=axis)
    for dtype in ("u1", "f2", "f4"):
        unaligned = array(dtype, 301, 613, skew=1, below=3)
        p.array_inner(unaligned, unaligned, axis=0)
        p.array_scan(unaligned, axis=0)
        p.array_scan(unaligned, unaligned, axis=0)
        for width in (3, 7, 35):
            narrow = array(dtype, 1501, width, skew=1, below=3)
            p.array_scan(narrow, axis=0)
            p.array_sum(narrow, axis=0)
            p.array_inner(narrow, array(dtype, 1501, width, below=3), axis=1)
    for width in (37, 301):
        p.array_scan(array("u1", 1501, width, skew=1), axis=0, dtype="i4")
        p.array_scan(array("u1", 29, 37, width, skew=1), axis=1)
        p.array_sum(array("u1", 9, 40, width, skew=1), axis=1)
    p.array_scan(array("u1", 70_001, 501), axis=0)  # tall enough for rows in registers
    p.array_scan(array("f4", 300, 70).T, array("f4", 70, 300), axis=1)
    p.array_scan(array("f4", 300, 70).T)
    runs = cupy.asarray(np.arange(3_100_000, dtype=np.int32) // 3000)
    p.runlength_encode(runs, cupy.empty_like(runs), cupy.empty_like(runs))

    for size, below in [(901, 2**32), (20_001, 2**20), (1_100_001, 2**8)]:
        p.radix_sort_pairs(array("i4", size, below=below), array("i4", size))
    clustered = rng.integers(0, 2**22, 300).repeat(40) << 40 | rng.integers(0, 2**40, 12_000)
    p.radix_sort_pairs(
        cupy.asarray(np.r_[clustered, rng.integers(0, 2**62, 9000)]), array("i4", 21_000)
    )
    for below, empty in [(2**32, 0), (2**32, 600), (9, 600)]:
        offsets = np.cumsum([0, 3, 0, 50, 96, 96, 96, 96, 300, 1500, 5000, 15_000, *[0] * empty])
        keys = array("i4", offsets[-1], below=below)
        p.segmented_sort_pairs(keys, array("i4", offsets[-1]), None, cupy.asarray(offsets))
    cupy.cuda.Device().synchronize()
    print("workload finished")


if __name__ == "__main__":
    workload(sys.argv[1])
