"""Stands in for a GPU, to learn what the real plans ask of one, at any size."""

import numpy as np

from primitives.runtime.layout import Layout
from primitives.runtime.tuning import tuning_for


class Recorder:
    multiprocessors = 132

    def __init__(self, architecture):
        self.tuning, self.kernels = tuning_for(architecture), {}

    def prepare(self, launch):
        assert launch.shared_bytes <= self.tuning.shared_bytes - 1024, launch
        assert 0 < launch.threads <= 1024 and 0 < launch.blocks < 2**31, launch
        self.kernels[launch.kernel] = None

    def array(self, dtype, *shape, strides=None, skew=0):
        dtype = np.dtype(dtype)
        return Layout(self, dtype, shape, strides, skew * dtype.itemsize)
