"""A suite whose true times are known, for test_gpu_truth.py."""

import contextlib
import functools

SPIN = """
__device__ unsigned long long now() {
  unsigned long long time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}
extern "C" __global__ void spin(unsigned long long nanoseconds) {
  const unsigned long long start = now();
  while (now() - start < nanoseconds) {}
}
"""
LENGTHS = [20, 500]  # microseconds


@functools.cache
def _kernel():
    import cupy

    return cupy.RawKernel(SPIN, "spin")


def spin(microseconds, stream=None):
    import numpy

    with stream or contextlib.nullcontext():
        _kernel()((1,), (1,), (numpy.uint64(1000 * microseconds),))
