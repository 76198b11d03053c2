import numpy
from numba import cuda

from benchmarks import Benchmark

numpy.row_stack = numpy.vstack  # numba-cuda still uses it, and NumPy 2.5 has dropped it


@cuda.jit
def churn(values, steps):
    value = values[0]
    for _ in range(steps):
        value = value * numpy.float32(0.999) + numpy.float32(1)
    values[0] = value


class Numba(Benchmark):
    params = [["default", "side"], [200_000, 8_000]]

    def setup(self, where, steps):
        self.x = cuda.to_device(numpy.zeros(1, "float32"))
        self.side = self.xp.cuda.Stream(non_blocking=True)
        stream = cuda.external_stream(self.side.ptr) if where == "side" else 0
        self.launch = churn[1, 1, stream]

    def run(self, where, steps):
        self.launch(self.x, steps)
