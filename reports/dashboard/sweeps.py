"""A benchmark's cases as a sweep: one parameter along x, and lines for the rest."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from reports.results.suite import Case

_SIZE_NAMES = ("size", "rows", "n")
_LEAST_POWERS = 1024  # an axis that stops short of this reads better in digits
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Sweep:
    axis: str
    labels: list[str]  # one per column
    positions: list[float] | None  # of the columns, if the parameter is a number
    lines: dict[str, dict[int, int]]  # a line's name, then a column, gives an index of the cases


def lay_out(cases: Sequence[Case]) -> Sweep | None:
    """None if nothing varies. Cases that lack some of the benchmark's axes are left out."""
    rank = max((len(case.values) for case in cases), default=0)
    kept = {i: case for i, case in enumerate(cases) if len(case.values) == rank}
    axes = [list(dict.fromkeys(case.values[a] for case in kept.values())) for a in range(rank)]
    varying = [a for a in range(rank) if len(axes[a]) > 1]
    if not varying:
        return None
    names = next(iter(kept.values())).names
    numbers = [_numbers(values) for values in axes]

    def suitability(a: int) -> tuple[bool, float]:
        numeric = numbers[a] is not None and set(axes[a]) != {"0", "1"}
        is_size = numeric and bool(names) and names[a] in _SIZE_NAMES
        return numeric, len(axes[a]) * (2.5 if is_size else 1)

    x = max(varying, key=suitability)
    values, positions = axes[x], numbers[x]
    if positions is not None:
        values = [value for _, value in sorted(zip(positions, values, strict=True))]
        positions = sorted(positions)
    column = {value: i for i, value in enumerate(values)}
    written = value_labels(cases)
    lines: dict[str, dict[int, int]] = {}
    for i, case in kept.items():
        # A word such as float32 speaks for itself. A number or True does not.
        parts = [
            f"{names[a]}={written[i][a]}" if names and _needs_name(written[i][a]) else written[i][a]
            for a in varying
            if a != x
        ]
        lines.setdefault(", ".join(parts), {})[column[case.values[x]]] = i
    labels = {case.values[x]: written[i][x] for i, case in kept.items()}
    axis = names[x] if names else f"parameter {x + 1}"
    return Sweep(axis, [labels[value] for value in values], positions, lines)


def sweep_order(cases: Sequence[Case]) -> list[int]:
    """Each case's place: by benchmark, and then along each axis as numbers rise or words came."""
    axes: dict[tuple[str, int, int], dict[str, float]] = defaultdict(dict)
    for case in cases:
        for a, value in enumerate(case.values):
            axis = axes[case.benchmark, len(case.values), a]
            axis.setdefault(value, len(axis))
    for axis in axes.values():
        axis.update(zip(list(axis), _numbers(list(axis)) or (), strict=False))

    def key(index: int) -> tuple[str, int, list[float]]:
        name, values = cases[index].benchmark, cases[index].values
        return name, len(values), [axes[name, len(values), a][v] for a, v in enumerate(values)]

    order = sorted(range(len(cases)), key=key)
    return sorted(range(len(cases)), key=order.__getitem__)


def value_labels(cases: Sequence[Case]) -> list[tuple[str, ...]]:
    """The values of one benchmark's cases as plots and tables write them: 16777216 is 2²⁴."""
    axes: dict[tuple[int, int], set[str]] = defaultdict(set)
    for case in cases:
        for a, value in enumerate(case.values):
            axes[len(case.values), a].add(value)
    of_powers = {
        axis: all(map(_is_power, values)) and max(map(int, values)) >= _LEAST_POWERS
        for axis, values in axes.items()
    }
    return [
        tuple(
            _as_power(v) if of_powers[len(case.values), a] or (_is_power(v) and len(v) > 4) else v
            for a, v in enumerate(case.values)
        )
        for case in cases
    ]


def _numbers(values: Sequence[str]) -> list[float] | None:
    try:
        numbers = [float(value) for value in values]
    except ValueError:
        return None
    usable = all(math.isfinite(n) and abs(n) < 1e100 for n in numbers)
    return numbers if usable and len(set(numbers)) == len(numbers) else None


def _needs_name(value: str) -> bool:
    return not value[:1].isalpha() or value in ("True", "False", "None")


def _is_power(value: str) -> bool:
    return value.isascii() and value.isdigit() and len(value) < 30 and int(value).bit_count() == 1


def _as_power(value: str) -> str:
    return "2" + str(int(value).bit_length() - 1).translate(_SUPERSCRIPTS)
