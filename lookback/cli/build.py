"""`lookback build`."""

import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from lookback_bench.harness.errors import UserError

WITHOUT_A_GPU = "sm_80,sm_90"


def build(
    arch: Annotated[
        str | None,
        typer.Option(
            metavar="sm_XX,...", help=f"Default: this machine's GPUs, or else {WITHOUT_A_GPU}."
        ),
    ] = None,
    debug: Annotated[bool, typer.Option("--debug", help="With line information.")] = False,
    fast_math: Annotated[
        bool, typer.Option("--fast-math", help="With NVRTC's --use_fast_math.")
    ] = False,
    verify_fp: Annotated[
        bool, typer.Option("--verify-fp", help="With the check for non-finite results.")
    ] = False,
    only: Annotated[
        str | None, typer.Option(metavar="NAME,...", help="Some primitives, such as scan,sort.")
    ] = None,
    dtypes: Annotated[
        str | None, typer.Option(metavar="DTYPE,...", help="Some dtypes, such as int32,float32.")
    ] = None,
    axes: Annotated[
        bool, typer.Option("--axes", help="Also scans and sums along either axis of a matrix.")
    ] = False,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Compilers at once. Default: one a core.")
    ] = None,
) -> None:
    """Compile the primitives' kernels into the cache ahead of time. Needs no GPU."""
    start = time.monotonic()
    try:
        from primitives.jit import cache_dir
        from primitives.jit.flavour import FLAVOUR, VARIABLE, Flavour
        from primitives.precompile import build as ahead
        from primitives.runtime.gpus import present_architectures

        if arch is None:
            arch = ",".join(f"sm_{each}" for each in present_architectures()) or WITHOUT_A_GPU
        architectures = sorted({ahead.architecture_named(name.strip()) for name in arch.split(",")})
        flavour = Flavour(debug, fast_math, verify_fp) if debug | fast_math | verify_fp else FLAVOUR
        selection = ahead.Selection(
            _chosen("--only", only, {name: name for name in ahead.FAMILIES}),
            _chosen("--dtypes", dtypes, {dtype.name: dtype for dtype in ahead.DTYPES}),
            axes,
            flavour,
        )
        _require_writable(cache_dir())
        work = ahead.jobs_for(architectures, selection)
        if not work:
            raise UserError(f"there is nothing to build: {only} does not take {dtypes}")
        print(f"{'Target':<8}{'Kernel':<16}{'Registers':>9}{'Spill bytes':>13}  Traits")
        spills, only_ptx = [], [job for job in work if job.target.startswith("compute")]
        for job, usage in ahead.run_jobs(work, flavour, jobs):
            if job in only_ptx[:1]:
                print(f"Compiling {len(only_ptx)} more as PTX, for later GPUs.", flush=True)
            for kernel in job.kernels if usage else ():
                registers, spilled = usage[kernel.entry]
                traits = " ".join(f"{name}={value}" for name, value in kernel.traits)
                line = f"{job.target:<8}{kernel.name:<16}{registers:>9}{spilled:>13}  {traits}"
                print(line.rstrip(), flush=True)
                spills.append(spilled)
    except RuntimeError as error:
        raise UserError(str(error)) from None

    targets = ", ".join(f"sm_{each}" for each in architectures)
    print(f"\n{len(spills)} kernels for {targets}, of which {sum(map(bool, spills))} spill.")
    print(f"They and PTX for later GPUs are in {cache_dir()} ({time.monotonic() - start:.0f} s).")
    if flavour != FLAVOUR:
        print(f"To use them, run your program with {VARIABLE}={flavour}")


def _chosen(option: str, text: str | None, known: Mapping[str, Any]) -> list[Any]:
    names = list(known) if text is None else [name.strip() for name in text.split(",")]
    if unknown := [name for name in names if name not in known]:
        raise UserError(f"{option} has {unknown[0]!r}, but may list only {', '.join(known)}")
    return [known[name] for name in dict.fromkeys(names)]


def _require_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(
            f"the kernel cache {folder} cannot be written ({error.strerror}); set "
            "LOOKBACK_CACHE_DIR to a folder that can"
        ) from None
