"""Compiles CUDA C++ with NVRTC, caches it on disk and loads it into CuPy."""

from .cache import cache_dir
from .compiler import CompileError, compiler_version
from .modules import get_module, set_module_constant
from .traits import cuda_type, traits_header

__all__ = [
    "CompileError",
    "cache_dir",
    "compiler_version",
    "cuda_type",
    "get_module",
    "set_module_constant",
    "traits_header",
]
