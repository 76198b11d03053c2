"""NVRTC, which needs no GPU.

CuPy's own compiler always flushes subnormals to zero, so it is not used.
"""

import ctypes
import os
import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from .. import host_time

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


def version_number() -> int:
    """As CUDA's own headers spell it: 12090 for 12.9."""
    major, minor = map(int, compiler_version().split("."))
    return 1000 * major + 10 * minor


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


def _subject(source: str) -> str:
    """For the profiler: the .cu file that the source includes, or its first kernel."""
    pattern = r'#include [<"](?:.*/)?(.+\.cu)[>"]|__global__[^{;]*?\b(?!__)(\w+)\s*\('
    found = re.search(pattern, source)
    return (found[1] or found[2]) if found else "source.cu"


def compile_source(source: str, options: Sequence[str], target: str) -> Compiled:
    part = "PTX" if target.startswith("compute") else "CUBIN"
    log, image = _compile(source, options, target, part)
    return Compiled(image, log.decode(errors="replace"))


def compile_with_report(source: str, options: Sequence[str], architecture: int) -> list[bytes]:
    """The cubin, the PTX, and what the assembler says of each kernel's registers and spills."""
    flags = [*options, "--ptxas-options=-v"]
    if version_number() >= 12090:
        flags.append("--no-cache")  # a hit in NVRTC's own cache would come with no report
    log, *images = _compile(source, flags, f"sm_{architecture}", "CUBIN", "PTX")
    return [*images, log]


def _compile(source: str, options: Sequence[str], target: str, *parts: str) -> list[bytes]:
    """The log, then the parts."""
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
        with host_time.scope(f"compile {_subject(source)}"):
            (failed,) = nvrtc.nvrtcCompileProgram(program, len(flags), flags)
        log = fetch("ProgramLog").rstrip(b"\0")
        if failed:
            messages = log.decode(errors="replace") or failed.name
            raise CompileError(f"compiling for {target} failed:\n{messages}")
        return [log, *map(fetch, parts)]
    finally:
        nvrtc.nvrtcDestroyProgram(program)
