import torch
import triton
import triton.language as tl

from benchmarks import Benchmark


@triton.jit
def churn(values, steps):
    value = tl.load(values)
    for _ in range(steps):
        value = value * 0.999 + 1.0
    tl.store(values, value)


class Triton(Benchmark):
    params = [["default", "side"], [200_000, 8_000]]

    def setup(self, where, steps):
        self.x = torch.zeros(1, device="cuda")
        self.stream = torch.cuda.Stream() if where == "side" else None

    def run(self, where, steps):
        with torch.cuda.stream(self.stream):
            churn[(1,)](self.x, steps)
