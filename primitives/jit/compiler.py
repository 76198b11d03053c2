"""NVRTC, which needs no GPU.

CuPy's own compiler always flushes subnormals to zero, so it is not used.
"""

import ctypes
import os
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

INSTALL_HINT = (
    'install Lookback with the extra for your driver, such as pip install ".[cuda13]" or '
    '".[cuda12]" in its checkout; `lookback doctor` says which'
)


class CompileError(RuntimeError):
    """Its text is the compiler's, with file and line."""


class Compiled(NamedTuple):
    image: bytes  # a cubin for sm_XX, PTX for compute_XX
    log: str


@cache
def _library() -> tuple[ctypes.CDLL, str]:
    # Without cuda.bindings, whose import a call with a warm cache has no time for.
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        path = load_nvidia_dynamic_lib("nvrtc").abs_path
        return ctypes.CDLL(path), path
    except (ImportError, RuntimeError, OSError) as error:
        raise RuntimeError(f"NVRTC, the kernel compiler, was not found: {INSTALL_HINT}") from error


def compiler_version() -> str:
    """NVRTC's version, such as "13.0"."""
    major, minor = ctypes.c_int(), ctypes.c_int()
    _library()[0].nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    return f"{major.value}.{minor.value}"


def compiler_identity() -> str:
    """The library's size stands in for the patch level, which NVRTC does not report."""
    return f"{compiler_version()} {os.path.getsize(_library()[1])}"


def supported_architectures() -> list[int]:
    library, count = _library()[0], ctypes.c_int()
    library.nvrtcGetNumSupportedArchs(ctypes.byref(count))
    architectures = (ctypes.c_int * count.value)()
    library.nvrtcGetSupportedArchs(architectures)
    return list(architectures)


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0]:
        raise CompileError(f"NVRTC failed: {result[0].name}")
    return result[-1]


def compile_source(source: str, options: Sequence[str], target: str) -> Compiled:
    _library()
    try:
        from cuda.bindings import nvrtc
    except ImportError as error:
        raise RuntimeError(f"cuda-bindings is missing: {INSTALL_HINT}") from error

    def fetch(part: str) -> bytes:
        buffer = bytearray(_checked(getattr(nvrtc, f"nvrtcGet{part}Size")(program)))
        _checked(getattr(nvrtc, f"nvrtcGet{part}")(program, buffer))
        return bytes(buffer)

    program = _checked(nvrtc.nvrtcCreateProgram(source.encode(), b"source.cu", 0, [], []))
    try:
        flags = [flag.encode() for flag in (f"--gpu-architecture={target}", *options)]
        (failed,) = nvrtc.nvrtcCompileProgram(program, len(flags), flags)
        log = fetch("ProgramLog").rstrip(b"\0").decode(errors="replace")
        if failed:
            raise CompileError(f"compiling for {target} failed:\n{log or failed.name}")
        return Compiled(fetch("PTX" if target.startswith("compute") else "CUBIN"), log)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
