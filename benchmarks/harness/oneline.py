"""`measure`: time one call in this process, with no class and no repository."""

import functools
import math
import statistics
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

from .backend import open_backend
from .benchmark import Benchmark
from .case import CaseResult, measure_own, record_kernels, stored
from .ceilings import measure_ceilings
from .format import stored as rows
from .format.metrics import AMOUNTS, METRICS
from .gpu import Gpu
from .host import Host
from .kernels import Breakdown
from .probe import probe
from .sampling import FULL
from .steps import set_up

_TIME_SCALES = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
_Z_95 = 1.96


@dataclass(frozen=True, repr=False)
class Measurement:
    #: What `lookback run` would store for it, by the last part of each row's name.
    rows: dict[str, Any]
    #: Its kernels as they are stored. Empty on the host.
    breakdown: Breakdown = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def samples(self) -> list[float]:
        return next(self.rows[row]["samples"] for row in rows.TIME_ROWS if row in self.rows)

    @property
    def seconds(self) -> float:
        """The median of the samples."""
        return statistics.median(self.samples)

    @property
    def interval(self) -> tuple[float, float]:
        """Two samples that hold the true median between them, at least 19 times in 20."""
        ordered = sorted(self.samples)
        rank = max(0, math.floor((len(ordered) - _Z_95 * math.sqrt(len(ordered))) / 2) - 1)
        return ordered[rank], ordered[-1 - rank]

    @property
    def gb_per_s(self) -> float | None:
        return self._metrics.get("gb_per_s")

    @property
    def tflop_per_s(self) -> float | None:
        return self._metrics.get("tflop_per_s")

    @property
    def peak_memory(self) -> int | None:
        """In bytes. None on the host."""
        return self.rows.get(rows.PEAK_ROW)

    @property
    def flags(self) -> tuple[str, ...]:
        return tuple(rows.Flag(self.rows[rows.FLAGS_ROW] & sum(rows.Flag)).names)

    @property
    def kernels(self) -> list[dict[str, Any]]:
        return self.breakdown.get("kernels", [])

    @property
    def _metrics(self) -> dict[str, float]:
        known = {name: self.rows.get(rows.CASE_ROWS + name) for name in AMOUNTS}
        facts = rows.CaseFacts({name: n for name, n in known.items() if n}).with_time(self.seconds)
        return {m.name: value for m in METRICS if (value := m.formula(facts)) == value}

    def __repr__(self) -> str:
        (low, high), found = self.interval, self._metrics
        scale, unit = next((s for s in _TIME_SCALES if self.seconds >= s[0]), _TIME_SCALES[-1])
        error = (high - low) / 2 / self.seconds
        parts = [f"{self.seconds / scale:.4g} {unit} ± {error:.1%} ({len(self.samples)} samples)"]
        parts += [f"{found[m.name]:.4g} {m.brief}" for m in METRICS if m.name in found]
        return ", ".join([*parts, *self.flags])


def measure(
    call: Callable[[], object],
    *,
    restore: Callable[[], object] | None = None,
    bytes: float | None = None,
    items: float | None = None,
    flops: float | None = None,
    cache: str = "cold",
) -> Measurement:
    """Time `call()` as a benchmark is timed: on the GPU if there is one, else on the host.

    `restore()` runs, untimed, before each call. `bytes`, `items` and `flops` are those of one call.
    With `cache="warm"`, the GPU's L2 cache keeps what the call before left in it.
    """
    if cache not in ("cold", "warm"):
        raise ValueError(f"cache is {cache!r}, but must be 'cold' or 'warm'")
    if not callable(call):
        raise TypeError(
            f"measure needs a function, not a {type(call).__name__}: write measure(lambda: f(x))"
        )
    members = {"bytes": bytes, "items": items, "flops": flops, "cache": cache}
    steps = {"run": staticmethod(call)} | ({"restore": staticmethod(restore)} if restore else {})
    cls = type("The call", (Benchmark,), members | steps)
    backend, result, breakdown = _backend(), CaseResult({rows.FLAGS_ROW: 0}), {}
    with set_up(cls, (), backend) as ready:
        measure_own(ready, FULL, result)
        if backend.on_gpu:
            longest = max(result.values[ready.case._metric[0]]["samples"])
            trace = record_kernels(ready, cast(Gpu, backend), longest)
            if trace.contradiction:
                raise RuntimeError(f"The call has no right time: {trace.contradiction}")
            breakdown = trace.kernels
            result.notes += trace.notes
    result.values[rows.FLAGS_ROW] += rows.TRIED
    return Measurement(result.values, breakdown, tuple(result.notes))


@functools.cache
def run_rows(flops: bool) -> dict[str, Any]:
    """What is stored once for a run: the copy's cost and, for cases with flops, the ceilings."""
    if not flops:
        return {rows.COPY_ROW: stored(_backend().copy_cost(FULL))}
    ceilings, notes = measure_ceilings(_backend())
    for note in notes:
        warnings.warn(note, RuntimeWarning, stacklevel=2)
    return run_rows(False) | ceilings


_backends: dict[int, Host] = {}


def _backend() -> Host:
    """One for each GPU, since a script may move on to another."""
    device = 0
    if _backends and probe().backend == "cuda":
        device = next(iter(_backends.values())).xp.cuda.Device().id
    if device not in _backends:
        backend = open_backend()
        device = backend.xp.cuda.Device().id if backend.on_gpu else 0
        _backends[device] = backend
    return _backends[device]
