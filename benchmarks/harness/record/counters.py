"""The numbers that a benchmark reports beside its time, under names of its own."""

import math
import re
from collections.abc import Mapping

from .case import Value
from .metrics import AMOUNTS
from .series import BY_TAG, FIRST_CALL, Series, own_series

_TAKEN = re.compile("|".join([*BY_TAG, FIRST_CALL.tag, "(case|peer|reference|run)_.*"]))
_RATE = re.compile(r"([a-z]*)(?:/|(?:^|[ _-])per[ _-])(?:s|sec|second)\W*$", re.IGNORECASE)
_UNIT = re.compile(r"(?<![a-z])([kmgt]i?b|[num]s|[kmgtp]?flops|fps|qps|cycles)\W*$", re.IGNORECASE)


def counter(name: str, unit: str = "") -> Series:
    """Unless it is given, the unit is the one that the name ends with, if any."""
    tag = name.replace(".", "_") or "value"
    if rate := _RATE.search(name):
        unit = unit or f"{rate[1] or 1}/s"
    elif named := _UNIT.search(name):
        unit = unit or named[1]
    return own_series(f"own_{tag}" if _TAKEN.fullmatch(tag) else tag, unit)


def split_numbers(numbers: Mapping[str, float]) -> tuple[dict[str, float], dict[str, Value]]:
    """The amounts among these, and the others as series by their tags."""
    finite = {name: number for name, number in numbers.items() if math.isfinite(number)}
    amounts = {name: finite.pop(name) for name in AMOUNTS if finite.get(name, -1) >= 0}
    return amounts, {counter(name).tag: Value(number) for name, number in finite.items()}
