import shop

from lookback_bench import Benchmark


class Sum(Benchmark):
    params = [["float32", "int8"], [2**10, 2**22]]
    param_names = ["dtype", "size"]

    def setup(self, dtype, size):
        if dtype == "int8":
            raise NotImplementedError("floats only")
        self.x = self.xp.ones(shop.STEPS * size, dtype)
        self.bytes, self.items = 3 * self.x.nbytes, self.x.size

    def run(self, dtype, size):
        return (self.x * 2).sum()

    def peer_fused(self, dtype, size):
        return 2 * self.x.sum()

    def track_steps(self, dtype, size):
        return shop.STEPS

    track_steps.unit = "steps"


class Warm(Benchmark):
    cache = "warm"

    def setup(self):
        self.x = self.xp.zeros(2**20, "float32")

    def run(self):
        shop.double(self.x)


class Waits(Warm):
    cache = "cold"

    def run(self):
        float(self.x.sum())


class Product(Benchmark):
    def setup(self):
        self.x = self.xp.ones((512, 512), "float32")
        self.flops = 2 * 512**3

    def run(self):
        return self.x @ self.x


class Broken(Benchmark):
    def run(self):
        raise ValueError("it never works")
