import torch

from benchmarks import Benchmark

from . import LENGTHS

CYCLES_A_MICROSECOND = 1900


class SetsStream(Benchmark):
    params = [["default", "side", "set", "graph", "side graph", "default again"], LENGTHS]

    def setup(self, where, length):
        assert torch.cuda.current_stream() == torch.cuda.default_stream()
        self.side, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda._sleep(1)
        if "graph" in where:
            with torch.cuda.graph(self.graph):
                torch.cuda._sleep(CYCLES_A_MICROSECOND * length)
        if where == "set":
            torch.cuda.set_stream(self.side)

    def run(self, where, length):
        with torch.cuda.stream(self.side if "side" in where else None):
            if "graph" in where:
                self.graph.replay()
            else:
                torch.cuda._sleep(CYCLES_A_MICROSECOND * length)


class Matmul(Benchmark):
    params = ["first", "allows TF32", "later", "allows TF32 last"]

    def setup(self, what):
        self.x = torch.randn(4096, 4096, device="cuda")
        if "TF32" in what:
            torch.backends.cuda.matmul.allow_tf32 = True
            torch.cuda.set_stream(torch.cuda.Stream())

    def run(self, what):
        self.x @ self.x


class LaterMatmul(Matmul):
    params = ["plain"]


class LaterSleep(Benchmark):
    def run(self):
        torch.cuda._sleep(CYCLES_A_MICROSECOND * 500)


def eight_passes(x):
    for _ in range(8):
        x = x + 1
    return x


def fuse(graph, inputs):
    """Stands for Inductor, which would take a minute over the sweep."""
    return lambda x: (x + 8,)


class Compiled(Benchmark):
    params = [2**25 + 1024 * step for step in range(9)]

    def setup(self, size):
        self.x = torch.zeros(size, device="cuda")
        self.function = torch.compile(eight_passes, backend=fuse, dynamic=False)

    def run(self, size):
        self.function(self.x)
