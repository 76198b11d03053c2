"""The data that pages load: gzipped JSON inside a script, since a page on disk may fetch nothing.

`scripts/load.js` reads it. Packed, a history takes a fifth of the room, and no name meets the
JavaScript parser.
"""

import base64
import gzip
import json
import math
from pathlib import Path

import numpy as np

_COMPRESSION = 4  # higher levels take twice as long to save a twentieth
_DIGITS = 7  # of derived figures: all that they are kept with, so that only the page rounds them
_LARGEST_EXACT_POWER = 22  # of ten, in a float


def write_data(path: Path, data: object) -> None:
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    packed = base64.b64encode(gzip.compress(text.encode(), _COMPRESSION, mtime=0))
    path.write_bytes(b'document.currentScript.packed="' + packed + b'"\n')


def number(value: float | None) -> float | None:
    """JSON has no NaN or infinity."""
    return float(f"{value:.{_DIGITS}g}") if value is not None and math.isfinite(value) else None


def exact(values: np.ndarray) -> np.ndarray:
    """Stored values keep every digit, since pages judge and export them."""
    return np.where(np.isfinite(values), values.astype(object), np.array(None))


def numbers(values: np.ndarray, factor: float = 1) -> np.ndarray:
    """Each times `factor`, or None."""
    with np.errstate(all="ignore"):
        values = values.astype(float) * factor
        decimals = _DIGITS - 1 - np.floor(np.log10(np.abs(values)))
        scale = 10.0 ** np.abs(decimals)
        fine, coarse = np.rint(values * scale) / scale, np.rint(values / scale) * scale
        rounded = np.where(decimals >= 0, fine, coarse)
    return exact(np.where(np.abs(decimals) <= _LARGEST_EXACT_POWER, rounded, values))
