"""Which architecture's code a GPU runs, given what `lookback build` has left in the cache.

Tunings decide which kernels there are, so the choice is made once for a GPU, not for each kernel.
"""

import warnings
from collections.abc import Collection, Sequence
from pathlib import Path

from ..jit.cache import cache_dir, content_digest
from ..jit.compiler import compiler_identity, version_number
from ..jit.flavour import FLAVOUR, VARIABLE
from ..jit.modules import KERNEL_FILES, full_options, target_for
from .tuning import PORTABLE, Tuning, tuning_for

_FOLDER = "builds-v1"
_TEGRA = (87, 88, 101)  # machine code is not portable to or from these


def _record(options: Sequence[str]) -> Path:
    """A folder with an empty file for each architecture built from today's kernels and compiler."""
    includes = "".join(f"#include <{path}>\n" for path in KERNEL_FILES.values())
    digest = content_digest(includes + compiler_identity(), full_options(options))
    return cache_dir() / _FOLDER / digest[:32]


def record_built(architecture: int, options: Sequence[str]) -> None:
    folder = _record(options)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"sm_{architecture}").touch()


def _built(options: Sequence[str]) -> list[int]:
    try:
        names = _record(options).iterdir() if (cache_dir() / _FOLDER).exists() else ()
        return [int(path.name[3:]) for path in names if path.name[3:].isdecimal()]
    except OSError:
        return []


def best_built(architecture: int, built: Collection[int]) -> tuple[str, Tuning] | None:
    """The target and tuning with which these builds serve a GPU, unless all are too new for it."""
    older = [other for other in built if other <= architecture]
    if not older:
        return None
    own = tuning_for(architecture)
    best = max(older, key=lambda other: (tuning_for(other) == own, other))
    same_family = best // 10 == architecture // 10 and not {best, architecture} & {*_TEGRA}
    kind = "sm" if best == architecture or same_family else "compute"
    # A tuning may count on both the GPU's shared memory and the target's instructions.
    return f"{kind}_{best}", own if tuning_for(best) == own else PORTABLE


def choose_target(architecture: int, driver_version: int) -> tuple[str, Tuning]:
    best = None if FLAVOUR.native else best_built(architecture, _built(FLAVOUR.options))
    # A driver cannot read the PTX of a newer compiler.
    if best is None or (best[0].startswith("compute") and driver_version < version_number()):
        target = target_for(architecture)
        return target, tuning_for(int(target.partition("_")[2]))
    if best[1] != tuning_for(architecture):
        warnings.warn(
            f"this sm_{architecture} GPU runs the cached {best[0]} kernels, which are slower than "
            f"its own: run `lookback build --arch sm_{architecture}`, or set {VARIABLE}=native",
            RuntimeWarning,
            stacklevel=2,
        )
    return best
