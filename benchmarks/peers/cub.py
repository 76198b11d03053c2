"""CUB as a peer: small C interfaces, built by nvcc on first use and kept on disk."""

import ctypes
import functools
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..harness.case.benchmark import PeerMissingError

HERE = Path(__file__).parent
FLAGS = ("-O3", "-std=c++17", "--shared", "-Xcompiler=-fPIC,-fvisibility=hidden")

HostInt = ctypes.c_int  # an argument that the C function writes


@dataclass(frozen=True)
class Library:
    """One source file with its macros. Each is a translation unit, so they build in parallel."""

    source: str
    macros: tuple[str, ...] = ()

    def start_build(self) -> Future[Path]:
        return _start_build(self)

    def build(self, architecture: str) -> Path:
        nvcc, includes, version = toolchain()
        options = [*FLAGS, f"-arch=sm_{architecture}", *(f"-D{macro}" for macro in self.macros)]
        sources = [(HERE / name).read_text() for name in (self.source, "interface.cuh")]
        key = hashlib.sha256(repr((sources, options, version)).encode()).hexdigest()[:20]
        built = _cache_dir() / f"{Path(self.source).stem}-{key}.so"
        if built.exists():
            return built
        built.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=built.parent) as folder:
            partial = Path(folder, built.name)
            command = [nvcc, *options, *includes, "-o", str(partial), str(HERE / self.source)]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                cause = done.stderr.strip()[:500]
                raise PeerMissingError(f"CUB is missing: nvcc cannot build {self.source}: {cause}")
            return partial.replace(built)

    def bind(self, name: str, *arguments: Any) -> Callable[[], None]:
        """A call of one C function on CuPy's current stream, its temporary storage allocated."""
        import cupy

        function = getattr(ctypes.CDLL(str(self.start_build().result())), name)
        function.restype = ctypes.c_char_p
        size = ctypes.c_size_t()
        stream = ctypes.c_void_p(cupy.cuda.get_current_stream().ptr)
        rest = (ctypes.byref(size), stream, *map(_to_c, arguments))

        def call(storage: Any) -> None:
            if error := function(_to_c(storage), *rest):
                raise RuntimeError(f"CUB: {error.decode()}")

        call(None)  # asks how much storage it needs
        return functools.partial(call, cupy.empty(max(size.value, 1), "uint8"))


SCAN = Library("scan.cu")
SUM = Library("sum.cu")
RUN_LENGTH = Library("run_length.cu")
SEGMENTED_SORT = Library("segmented_sort.cu")
SEGMENTED_RADIX_SORT = Library("segmented_sort.cu", ("BY_RADIX",))


def radix_sort(key: str, value: str | None) -> Library:
    return Library("radix_sort.cu", (f"KEY={key}", f"VALUE={value}") if value else (f"KEY={key}",))


@functools.cache
def toolchain() -> tuple[str, list[str], str]:
    """nvcc, its include options and their versions. cuda-cccl's CUB is newer than the toolkit's."""
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    candidates = ["nvcc", *(f"{home}/bin/nvcc" for home in homes if home)]
    nvcc = next(filter(None, map(shutil.which, candidates)), None)
    if nvcc is None:
        raise PeerMissingError("CUB is missing: nvcc is not on PATH or under CUDA_HOME")
    version = subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout
    for folder in sys.path:
        headers = Path(folder, "cuda/cccl/headers/include")
        if (headers / "cub/version.cuh").is_file():
            return nvcc, [f"-I{headers}"], version + (headers / "cub/version.cuh").read_text()
    return nvcc, [], version


@functools.cache
def _start_build(library: Library) -> Future[Path]:
    import cupy

    return _builders().submit(library.build, cupy.cuda.Device().compute_capability)


@functools.cache
def _builders() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(len(os.sched_getaffinity(0)))


def _cache_dir() -> Path:
    """Inside the kernel cache. Not asked of `primitives`, which the commit may lack."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("LOOKBACK_CACHE_DIR") or user_cache / "lookback") / "peers"


def _to_c(argument: Any) -> Any:
    if isinstance(argument, HostInt):
        return ctypes.byref(argument)
    if isinstance(argument, int):
        return ctypes.c_int(argument)
    return ctypes.c_void_p(None if argument is None else argument.data.ptr)
