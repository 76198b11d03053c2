import itertools
import time

from benchmarks import Benchmark

from . import LENGTHS, spin


class Streams(Benchmark):
    params = [
        ["default", "side", "current", "new", "split", "side graph", "default again"],
        LENGTHS,
    ]

    def setup(self, where, length):
        self.side = self.xp.cuda.Stream(non_blocking=True)
        spin(1)
        if where == "current":
            self.side.use()
        if where == "side graph":
            with self.side:
                self.side.begin_capture()
                spin(length)
                self.graph = self.side.end_capture()

    def run(self, where, length):
        if where == "side graph":
            self.graph.launch(self.side)
        elif where == "new":
            spin(length, self.xp.cuda.Stream(non_blocking=True))
        elif where == "split":
            spin(length // 5)
            spin(length, self.side)
        else:
            spin(length, self.side if where == "side" else None)


class OnHost(Benchmark):
    params = [300, 5000]

    def run(self, length):
        end = time.perf_counter() + length / 1e6
        while time.perf_counter() < end:
            pass


class Contradicted(Benchmark):
    lengths = itertools.chain([20], itertools.repeat(500))

    def setup(self):
        self.length = next(self.lengths)

    def run(self):
        spin(self.length)
