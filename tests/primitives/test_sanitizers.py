"""compute-sanitizer finds nothing in any kernel. Running this file is the workload.

That is every `workload(array)` in the test files beside it.
"""

import shutil
import subprocess
import sys
from importlib import import_module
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


def main(target):
    import cupy

    from primitives.runtime import cuda
    from tests.primitives.backends import AS_IF_LARGE

    cuda.devices[0] = device = cuda.CudaDevice(0, None if target == "native" else target)
    device.tuning = device.tuning.changed(**AS_IF_LARGE)
    # Without the pool an allocation ends where its array does, so memcheck sees any overrun.
    cupy.cuda.set_allocator(None)
    rng = np.random.default_rng(0)

    def array(dtype, *shape, skew=0, below=100, holding=None):
        if holding is not None:
            return cupy.asarray(holding, dtype)
        values = rng.integers(0, below, int(np.prod(shape)) + skew, np.uint64).astype(dtype)
        return cupy.asarray(values)[skew:].reshape(shape)

    for path in sorted(Path(__file__).parent.glob("test_*.py")):
        if "\ndef workload(array)" in path.read_text():
            import_module(f"tests.primitives.{path.stem}").workload(array)
    cupy.cuda.Device().synchronize()
    print("workload finished")


if __name__ == "__main__":
    main(sys.argv[1])
