import jax
import jax.numpy as jnp

from benchmarks import Benchmark

from . import spin


class Jax(Benchmark):
    params = ["blocks", "returns", "drops", "no JAX"]

    def setup(self, how):
        if how != "no JAX":
            self.x = jnp.ones((8192, 8192))
            self.function = jax.jit(lambda x: jnp.sin(x) / x.sum())

    def run(self, how):
        if how == "no JAX":
            return spin(500)
        result = self.function(self.x)
        if how == "blocks":
            result.block_until_ready()
        return result if how == "returns" else None
