"""Finds the kernels that a list of calls needs, and compiles them side by side.

The calls come from the builds.py in each primitive's folder. Its `CALLS` maps a name for `--only`
to a function, which is given a maker of arrays, each dtype and each of `sizes.SIZES`. Its
`ALONG_AXES`, if it has one, maps that name to a function of a matrix and an axis.
"""

import os
import re
import signal
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from itertools import product, repeat
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np

from ..dtypes import BOOL, NUMERIC
from ..errors import ArgumentValueError
from ..jit.cache import cached_image, cached_report
from ..jit.compiler import compiler_version, supported_architectures
from ..jit.flavour import Flavour
from ..jit.modules import OLDEST_ARCHITECTURE, ROOT, full_options, kernel_source
from ..runtime.device import Kernel
from ..runtime.targets import best_built, record_built
from ..runtime.tuning import Tuning, tuning_for
from ..verify import non_finite_in
from . import sizes
from .dry_device import DryDevice

_BUILDS = [
    import_module(f"..{path.parent.name}.builds", __package__)
    for path in sorted(ROOT.glob("*/builds.py"))
]
FAMILIES = {name: call for module in _BUILDS for name, call in module.CALLS.items()}
_ALONG_AXES = {n: call for m in _BUILDS for n, call in getattr(m, "ALONG_AXES", {}).items()}
DTYPES = (BOOL, *NUMERIC)

_NOT_MADE_YET = 9990  # stands for the GPUs that are newer than the compiler
_JOBS_WORTH_A_PROCESS = 3


@dataclass(frozen=True)
class Selection:
    families: Sequence[str] = tuple(FAMILIES)
    dtypes: Sequence[np.dtype] = DTYPES
    axes: bool = False
    flavour: Flavour = Flavour()


class Compilation(NamedTuple):
    """One run of the compiler. The kernels differ only in their entry."""

    target: str
    source: str
    kernels: list[Kernel]


class Usage(NamedTuple):
    registers: int  # of a thread
    spilled: int  # bytes that a thread stores


def architecture_named(name: str) -> int:
    known = [f"sm_{each}" for each in supported_architectures() if each >= OLDEST_ARCHITECTURE]
    if name not in known:
        raise ArgumentValueError(
            f"cannot build for {name!r}: with the installed compiler, NVRTC {compiler_version()}, "
            f"the architectures are {', '.join(known)}"
        )
    return int(name[3:])


def make_calls(device: DryDevice, family: str, dtype: np.dtype, axes: bool) -> None:
    for size in sizes.SIZES:
        FAMILIES[family](device.array, dtype, size)
    if axes and family in _ALONG_AXES and dtype != BOOL:
        for *shape, axis in product(sizes.SIDES, sizes.SIDES, (0, 1)):
            if shape[0] * shape[1] < 2**34:
                _ALONG_AXES[family](device.array(dtype, *shape), axis)
            if axis == 0 and shape[0] * shape[1] <= sizes.BATCHED:
                batch = 2**26 // (shape[0] * shape[1])
                _ALONG_AXES[family](device.array(dtype, batch, *shape), 1)


def planned_kernels(tuning: Tuning, selection: Selection) -> list[Kernel]:
    device = DryDevice(tuning, sizes.MULTIPROCESSORS)
    small = DryDevice(tuning, sizes.FEW_MULTIPROCESSORS)

    def record() -> None:
        for family, dtype in product(selection.families, selection.dtypes):
            make_calls(device, family, dtype, selection.axes)
            for size in sizes.SHARED_SIZES:
                FAMILIES[family](small.array, dtype, size)
        for dtype in NUMERIC if selection.flavour.verify_fp else ():
            non_finite_in(result := device.array(dtype, 1), 1, result)

    # In a thread, as its end takes the dry device's scratch off the books.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(record).result()
    return sorted(device.kernels | small.kernels, key=lambda kernel: kernel.file)


def jobs_for(architectures: Sequence[int], selection: Selection) -> list[Compilation]:
    """Machine code, which comes with its PTX, then any other PTX that a later GPU would ask for."""
    own = [(f"sm_{each}", tuning_for(each)) for each in architectures]
    later = (
        best_built(each, architectures) for each in (*supported_architectures(), _NOT_MADE_YET)
    )
    return compilations(dict.fromkeys([*own, *filter(None, later)]), selection)


def compilations(targets: Iterable[tuple[str, Tuning]], selection: Selection) -> list[Compilation]:
    plans: dict[Tuning, list[Kernel]] = {}
    jobs: dict[tuple[str, str], Compilation] = {}
    for target, tuning in targets:
        if tuning not in plans:
            plans[tuning] = planned_kernels(tuning, selection)
        for kernel in plans[tuning]:
            source = kernel_source(kernel.file, dict(kernel.traits))
            key = target.partition("_")[2], source
            job = jobs.setdefault(key, Compilation(target, source, []))
            if kernel not in job.kernels:
                job.kernels.append(kernel)
    return list(jobs.values())


def _run(job: Compilation, options: Sequence[str]) -> dict[str, Usage]:
    if job.target.startswith("compute"):
        cached_image(job.source, options, job.target)
        return {}
    return usage_in(cached_report(job.source, options, int(job.target[3:])))


def run_jobs(
    jobs: Sequence[Compilation], flavour: Flavour, workers: int | None = None
) -> Iterator[tuple[Compilation, dict[str, Usage]]]:
    """Yields each with its entries' usage, which is not known for PTX."""
    workers = min(workers or _usable_cores(), len(jobs) // _JOBS_WORTH_A_PROCESS)
    pool: Executor = ThreadPoolExecutor(1)
    if workers > 1:
        # Threads keep only about 7 cores busy. Ctrl-C is for this process, which ends the others.
        deaf = (signal.SIGINT, signal.SIG_IGN)
        pool = ProcessPoolExecutor(workers, get_context("spawn"), signal.signal, deaf)
    try:
        usages = pool.map(_run, jobs, repeat(full_options(flavour.options)))
        yield from zip(jobs, usages, strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
    for target in {job.target for job in jobs if job.target.startswith("sm")}:
        record_built(int(target[3:]), flavour.options)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usage_in(report: str) -> dict[str, Usage]:
    pattern = r"entry function '(\w+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers"
    found = re.findall(pattern, report, re.DOTALL)
    return {entry: Usage(int(registers), int(spilled)) for entry, spilled, registers in found}
