"""Units that a tool may change from one commit to the next, as a value grows."""

import re

_TIME = re.compile(
    r"(?:(n|nano|u|µ|μ|micro|m|milli)?(?:s|secs?|seconds?))(?: ?/ ?(?:op|iter|iteration|call))?"
)
_FRACTIONS = {"n": 1e-9, "nano": 1e-9, "m": 1e-3, "milli": 1e-3, None: 1.0}  # the rest are micro
_SIZE = re.compile(r"(?:([kKMGT])(i?))?(?:B|bytes?)(/s)?")


def seconds_in(unit: str) -> float | None:
    """None unless it is the time of one call."""
    match = _TIME.fullmatch(unit if len(unit) < 3 else unit.lower())
    return _FRACTIONS.get(match[1], 1e-6) if match else None


def base_of(unit: str) -> tuple[str, float]:
    """The unit that sizes with any prefix share, and how many of it this one holds."""
    match = _SIZE.fullmatch(unit)
    if not match:
        return unit, 1
    power = " KMGT".index((match[1] or " ").upper())
    return f"bytes{match[3] or ''}", (1024 if match[2] else 1000) ** power
