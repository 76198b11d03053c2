"""From source to a module that CuPy has loaded."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..dtypes import as_dtype
from ..errors import ArgumentTypeError, ArgumentValueError
from .cache import cached_image
from .compiler import INSTALL_HINT, CompileError, supported_architectures
from .traits import traits_header

ROOT = Path(__file__).parent.parent
#: Each kernel's source within it, by name.
KERNEL_FILES = {cu.stem: f"{cu.parent.name}/{cu.name}" for cu in sorted(ROOT.glob("*/*.cu"))}
OLDEST_ARCHITECTURE = 75
# pip has the toolkit's headers in several packages, so any of these may be missing on its own.
_TOOLKIT_PARTS = ("cudart", "cccl", "nvcc")
_MISSING_TOOLKIT_HEADER = re.compile(
    r'open source file "((?:cuda|nv|crt|cub|thrust)/[^"]*|(?:cooperative_groups|mma|cuda_\w+)\.h)"'
)


def require_cupy() -> Any:
    try:
        import cupy
    except ImportError as error:
        raise RuntimeError(f"arrays on a GPU need CuPy: {INSTALL_HINT}") from error
    return cupy


def target_for(architecture: int) -> str:
    """Machine code, or PTX for a GPU that is newer than the compiler."""
    known = supported_architectures()
    older = [other for other in known if other < architecture]
    if architecture in known or not older:
        return f"sm_{architecture}"
    return f"compute_{max(older)}"


def kernel_source(file: str, traits: Mapping[str, Any]) -> str:
    """The source of one of the library's own kernels."""
    header = traits_header(traits, join=True)
    # Quotes would prefer a file of the same name in the working directory.
    return f"#include <core/types.cuh>\n{header}#include <{KERNEL_FILES[file]}>\n"


def full_options(options: Sequence[str] = ()) -> list[str]:
    has_standard = any(option.startswith(("-std", "--std")) for option in options)
    return [*options, f"-I{ROOT / 'include'}", f"-I{ROOT}", *["-std=c++17"] * (not has_standard)]


def load_module(source: str, options: Sequence[str], target: str) -> Any:
    path = cached_image(source, full_options(options), target)
    return require_cupy().RawModule(path=str(path))


def get_module(source: str, options: Sequence[str] = ()) -> Any:
    """A `cupy.RawModule` for the current GPU, compiled only if the disk cache lacks it."""
    if not isinstance(source, str):
        raise ArgumentTypeError(f"source is a {type(source).__name__}, but must be a string")
    if isinstance(options, str) or not all(isinstance(option, str) for option in options):
        raise ArgumentTypeError(f"options is {options!r}, but must be a sequence of strings")
    architecture = int(require_cupy().cuda.Device().compute_capability)
    options = [*options, *(f"-I{folder}" for folder in _toolkit_headers())]
    try:
        return load_module(source, options, target_for(architecture))
    except CompileError as error:
        if not (missing := _MISSING_TOOLKIT_HEADER.search(str(error))):
            raise
        hint = f"If {missing[1]} is a header of the CUDA toolkit, {INSTALL_HINT}"
        raise CompileError(f"{error}\n{hint}") from None


def _toolkit_headers() -> list[str]:
    from cuda.pathfinder import find_nvidia_header_directory

    return list(dict.fromkeys(filter(None, map(find_nvidia_header_directory, _TOOLKIT_PARTS))))


def set_module_constant(module: Any, name: str, value: Any, dtype: Any) -> None:
    """Writes a `__constant__` or `__device__` variable, in order on CuPy's current stream."""
    cupy = require_cupy()
    data = np.ascontiguousarray(value, as_dtype(dtype))
    try:
        variable = module.get_global(name)
    except cupy.cuda.driver.CUDADriverError as error:
        raise ArgumentValueError(
            f"name is {name!r}, but the module has no such variable"
        ) from error
    from cuda.bindings import driver

    room = driver.cuModuleGetGlobal(module.module.ptr, name.encode())[-1]
    if data.nbytes > room:
        raise ArgumentValueError(f"value has {data.nbytes} bytes, but {name} holds only {room}")
    cupy.ndarray(data.shape, data.dtype, variable).set(data)
