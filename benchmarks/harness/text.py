"""Text for a terminal: users' own, made safe, and times."""

import re

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_INVISIBLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
TIME_SCALES = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))


def plain(text: str) -> str:
    """One printable line: no terminal escapes, line breaks or direction overrides."""
    return _INVISIBLE.sub(" ", text)


def printable(message: str) -> str:
    """Without its colours. Later lines are indented, so none passes for one of ours."""
    return "\n  ".join(map(plain, _ESCAPES.sub("", message).split("\n")))


def duration(seconds: float) -> str:
    scale, unit = next((each for each in TIME_SCALES if seconds >= each[0]), TIME_SCALES[-1])
    return f"{seconds / scale:.4g} {unit}"
