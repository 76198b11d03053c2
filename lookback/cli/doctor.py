"""`lookback doctor`."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import typer

from lookback_bench.harness import probe
from lookback_bench.harness.errors import UserError

# Run in other processes, so that a broken library can neither crash this one nor stay loaded.
TRY_GPU = """
import cupy, primitives
ones = cupy.ones(1000, "int32")
assert int(primitives.array_scan(ones)[-1]) == 1000, "a test scan gave a wrong answer"
capability = cupy.cuda.Device().compute_capability
print(f"ran on sm_{capability}, {cupy.cuda.Device().mem_info[1] / 2**30:.0f} GiB")
"""
TRY_COMPILER = "import primitives.jit as jit; print(jit.compiler_version())"
TRY_CACHE = "import primitives.jit as jit; print(jit.cache_dir())"
TRY_CUPTI = """
import cupy, primitives.profiler
with primitives.profiler.record_activity() as recording:
    cupy.ones(1)
print(recording.blind_spot or "CUPTI records every kernel")
"""
TRY_TIMING = """
import cupy
from lookback_bench import measure
ones = cupy.ones(1000)
print(f"a small call takes {1e6 * measure(lambda: ones + ones).seconds:.1f} us")
"""
TRY_CUBLAS = """
import cupy
ones = cupy.ones((64, 64))
assert float((ones @ ones)[0, 0]) == 64, "a test product gave a wrong answer"
print("cuBLAS gives its ceilings")
"""
TRY_NVML = """
import cupy
from lookback_bench.harness.timing.monitor import Monitor
cupy.cuda.runtime.free(0)  # makes a context, which NVML should then list
monitor = Monitor(cupy.cuda.Device().pci_bus_id)
seen = {"throttling": monitor.throttling() is not None, "other processes": monitor.processes()}
print("; ".join(f"{what}: {'flagged' if can else 'NOT seen'}" for what, can in seen.items()))
"""


def doctor() -> None:
    """Show the GPU, driver, CuPy, compiler and cache, and what to install."""
    from ..system import installation

    found = installation.probe()
    problems = [found["problem"]] if found["problem"] else []
    print(f"{'Lookback':<10}{installation.own_version()}, Python {sys.version.split()[0]}")
    for topic, finding in _examine(found, problems):
        print(f"{topic:<10}{finding}", flush=True)
    if problems:
        print("\nTo mend:", *dict.fromkeys(problems), sep="\n", file=sys.stderr)
        raise typer.Exit(2)
    print(f"\nReady to measure {'on the GPU' if found['backend'] == 'cuda' else 'the host path'}.")


def _examine(found: dict[str, str], problems: list[str]) -> Iterator[tuple[str, str]]:
    on_gpu = found["backend"] == "cuda"
    extra = found["extra"] or "cuda13"
    install = f"In a clone of Lookback, run: {probe.install_command(extra)}"

    def attempt(code: str, otherwise: str = "") -> str:
        """A failure is a problem, unless there is something to say `otherwise`."""
        try:
            return _python(code)
        except UserError as error:
            if not otherwise:
                problems.append(install)
            return otherwise or f"not working: {error}"

    if on_gpu:
        yield "GPU", found["model"]
        yield "Driver", found["driver"] or "not working"
        yield "CuPy", found["cupy"] or "not installed"
        if found["extra"]:
            yield "Extra", f"{extra} suits this machine: {probe.install_command(extra)}"
    else:
        yield "GPU", f"none used ({found['reason'] or 'see below'})"
        yield "Driver", "not needed on the host"
        yield "CuPy", "not needed on the host; a GPU needs the extra cuda12 or cuda13"
        yield "CPU", found["model"]
    yield "Compiler", attempt(TRY_COMPILER, "" if on_gpu else "no NVRTC; not needed on the host")
    try:
        yield "Cache", _describe_cache(Path(_python(TRY_CACHE)))
    except UserError as error:
        yield "Cache", f"not available: {error}"
    if on_gpu and not found["problem"]:
        yield "Timing", attempt(TRY_TIMING)
        is_old = 0 < int(found["capability"] or 0) < probe.OLDEST_FOR_CUDA_13
        only_yours = "Lookback's own need sm_75 or newer, but yours can be timed"
        yield "Kernels", attempt(TRY_GPU, only_yours * is_old)
        yield "Roofline", attempt(TRY_CUBLAS, "no cuBLAS for CuPy, so only PyTorch gives ceilings")
        yield (
            "NVML",
            attempt(TRY_NVML, "not working, so throttling and other processes go unflagged"),
        )
        yield "Profiler", attempt(TRY_CUPTI, "not working, so no kernels are stored with results")
        nvcc = shutil.which("nvcc") or "nvcc is not on PATH (it comes with the CUDA toolkit)"
        yield "Peers", f"CUB: {nvcc}; PyTorch: {_version('torch')}"
    yield "git", shutil.which("git") or "not installed: commits cannot be measured"


def _python(code: str) -> str:
    from ..system.installation import HOME, last_error

    # Appended, for a checkout that is not installed.
    code = f"import sys; sys.path.append({str(HOME)!r})\n{code}"
    done = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    if done.returncode:
        raise UserError(last_error(done.stderr) or f"exit status {done.returncode}")
    return done.stdout.strip()


def _describe_cache(folder: Path) -> str:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        return f"{folder} cannot be written; set LOOKBACK_CACHE_DIR to a folder that can"
    sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
    return f"{folder} ({len(sizes)} files, {sum(sizes) / 2**20:.1f} MiB)"


def _version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "not installed"
