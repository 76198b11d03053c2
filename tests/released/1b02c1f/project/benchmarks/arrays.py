import shop

from lookback_bench import Benchmark


class Scale(Benchmark):
    params = [["float32", "int8"], [64, 4096]]
    param_names = ["dtype", "size"]
    quick_params = [["float32", "int8"], [64]]
    version = "2"
    timeout = 60
    record_kernels = False

    def setup(self, dtype, size):
        if dtype == "int8":
            raise NotImplementedError("floats only")
        self.x = self.xp.ones(size, dtype)
        self.bytes, self.items = 2 * self.x.nbytes, size

    def restore(self, dtype, size):
        self.x.fill(1)

    def run(self, dtype, size):
        shop.double(self.x)

    def check(self, dtype, size):
        return not self.on_gpu and (self.x == 2).all()

    def teardown(self, dtype, size):
        del self.x
