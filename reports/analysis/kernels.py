"""Why a case's time changed: what differs among its kernels."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from lookback_bench.harness.record.kernels import FACTS, Breakdown, Kernel
from reports.analysis.change import Change
from reports.analysis.history import History
from reports.text import quantity

_LEAST_SECONDS = 2e-7  # a few ticks of the GPU's clock
_LEAST_SHARE = 0.1  # of the case's own change
_LONGEST_NAME = 70

Pair = tuple[Kernel | None, Kernel | None]


@dataclass(frozen=True)
class KernelChange:
    """One side is None for a kernel that is new, or no longer launched."""

    before: Kernel | None
    after: Kernel | None
    changed: tuple[str, ...]  # fields of Kernel

    @property
    def name(self) -> str:
        kernel = self.after or self.before
        assert kernel is not None
        return kernel.name

    @property
    def seconds(self) -> float:
        """What it adds to a call."""
        old, new = (kernel.seconds if kernel else 0.0 for kernel in (self.before, self.after))
        return new - old

    def facts(self, arrow: str) -> str:
        """For example `410 -> 520 µs, registers 64 -> 96`."""
        old, new = self.before, self.after
        if old is None or new is None:
            kernel = new or old
            assert kernel is not None
            launches = f" in {kernel.launches} launches" if kernel.launches > 1 else ""
            return (
                f"{'new,' if new else 'gone, was'} {quantity(kernel.seconds, 'seconds')}{launches}"
            )
        was, now = (quantity(kernel.seconds, "seconds") for kernel in (old, new))
        facts = [_span(was, now, arrow) if "seconds" in self.changed else f"still {now}"]
        for field, (label, *_) in FACTS.items():
            if field in self.changed:
                facts.append(f"{label} {_span(resource(old, field), resource(new, field), arrow)}")
        if "name" in self.changed:
            facts.append("other template arguments")
        return ", ".join(facts)


@dataclass(frozen=True)
class Explanation:
    changes: list[KernelChange]  # the one that did most to move the case comes first
    #: The case's time less its kernels', before and after, if most of the change lies there.
    outside: tuple[float, float] | None

    def rows(self, arrow: str = "->", most: int = 6) -> list[tuple[str, str]]:
        """What changed, and how. Never empty."""
        shown = self.changes[: most if len(self.changes) <= most else most - 1]
        rows = [(short_name(change.name), change.facts(arrow)) for change in shown]
        if rest := self.changes[len(shown) :]:
            total = sum(change.seconds for change in rest)
            sign = "+" if total > 0 else ""
            rows.append((f"{len(rest)} more kernels", sign + quantity(total, "seconds")))
        if self.outside:
            times = (quantity(seconds, "seconds") for seconds in self.outside)
            rows.append(("outside kernels", _span(next(times), next(times), arrow)))
        return rows or [("kernels", "no change stands out")]


def explain(
    old: Breakdown | None, new: Breakdown | None, before: float, after: float
) -> Explanation | None:
    """`before` and `after` are the case's seconds. None unless both sides were recorded alike."""
    if old is None or new is None or old.complete != new.complete:
        return None
    moved = after - before
    least = max(_LEAST_SHARE * abs(moved), _LEAST_SECONDS)
    changes = [_compare(pair, least) for pair in _pairs(old.kernels, new.kernels)]
    changes = [change for change in changes if change.changed]
    changes.sort(key=lambda change: -change.seconds * moved)
    outside = max(before - old.seconds, 0.0), max(after - new.seconds, 0.0)
    # Without CUPTI, other libraries' kernels would pass for time outside kernels.
    mostly_outside = new.complete and (outside[1] - outside[0]) * moved > moved**2 / 2
    return Explanation(changes, outside if mostly_outside else None)


def explain_rows(history: History, old: int, new: int) -> Explanation | None:
    """Between two rows of one series."""
    values = history.column("value")
    return explain(history.kernels(old), history.kernels(new), values[old], values[new])


def explain_change(history: History, change: Change) -> Explanation | None:
    """From the last commit at the old level to the first that is surely at the new one."""
    rows = change.series.rows
    end = change.commit if change.shape == "step" else change.until
    old, new = rows.start + history.column("commit")[rows].searchsorted([change.since, end])
    return explain_rows(history, old, new)


def typical(breakdowns: Sequence[Breakdown]) -> Breakdown | None:
    """The kernels that most of these processes launched, with their median times."""
    by_name: dict[str, list[Kernel]] = defaultdict(list)
    for kernel in (kernel for breakdown in breakdowns for kernel in breakdown.kernels):
        by_name[kernel.name].append(kernel)
    kernels = []
    for seen in (seen for seen in by_name.values() if 2 * len(seen) > len(breakdowns)):
        seen.sort(key=lambda kernel: kernel.seconds)
        spread = statistics.median(kernel.spread for kernel in seen)
        kernels.append(replace(seen[(len(seen) - 1) // 2], spread=spread))
    return Breakdown(tuple(kernels), all(b.complete for b in breakdowns)) if breakdowns else None


def resource(kernel: Kernel, field: str) -> str:
    value = getattr(kernel, field)
    if value is None:
        return ""
    if FACTS[field].unit != "bytes":
        return f"{value:,}"
    return quantity(value, "bytes") if value >= 1024 else f"{value} B"


def short_name(name: str) -> str:
    """Namespaces go first, since what tells PyTorch's kernels apart comes late."""
    if len(name) > _LONGEST_NAME:
        name = re.sub(r"\b\w+::", "", name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."


def _pairs(old: Sequence[Kernel], new: Sequence[Kernel]) -> Iterator[Pair]:
    """By name, and then by the name without its numbers, which retuning a template changes."""
    keys: list[Callable[[str], str]] = [str, without_numbers]
    for key in keys:
        counts = [Counter(key(kernel.name) for kernel in side) for side in (old, new)]
        matched = {name for name in counts[0] if counts[0][name] == counts[1][name] == 1}
        earlier = {key(kernel.name): kernel for kernel in old}
        yield from ((earlier[key(k.name)], k) for k in new if key(k.name) in matched)
        old, new = ([k for k in side if key(k.name) not in matched] for side in (old, new))
    yield from ((None, kernel) for kernel in new)
    yield from ((kernel, None) for kernel in old)


def without_numbers(name: str) -> str:
    function, bracket, arguments = name.partition("<")
    return function + bracket + re.sub(r"\b(\d+[ul]*|true|false)\b", "", arguments)


def _compare(pair: Pair, least: float) -> KernelChange:
    old, new = pair
    if old is None or new is None:
        return KernelChange(old, new, ("seconds", "launches"))
    changed = [
        field for field in ("name", *FACTS) if _differ(getattr(old, field), getattr(new, field))
    ]
    # Where its resources changed, a kernel's time is of interest even if it explains little.
    floor = _LEAST_SECONDS if changed else least
    if abs(new.seconds - old.seconds) > max(floor, old.spread + new.spread, 0.005 * old.seconds):
        changed.insert(0, "seconds")
    return KernelChange(old, new, tuple(changed))


def _differ(old: object, new: object) -> bool:
    return old != new and None not in (old, new)


def _span(old: str, new: str, arrow: str) -> str:
    """A unit that both share is written once."""
    number, _, unit = old.partition(" ")
    return f"{number if unit == new.partition(' ')[2] else old} {arrow} {new}"
