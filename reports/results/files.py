"""Read one JSON file of a results folder, within fixed limits."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from charset_normalizer import from_bytes

MAX_FILE_BYTES = 64 * 2**20
MAX_NESTING = 32

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


class DamagedFile(Exception):
    """The file cannot be used. The message is the reason, without the file's name."""


class ResultsWarning(UserWarning):
    """Part of a results folder was left out."""


def read_json(path: Path) -> dict[str, Any]:
    """Parse a file that must hold a JSON object. Bare NaN and Infinity are allowed."""
    try:
        if not path.is_file():  # opening a pipe would wait for ever
            raise DamagedFile("it is not a regular file")
        size = path.stat().st_size
        if size > MAX_FILE_BYTES:
            raise DamagedFile(
                f"it holds {size / 2**20:,.0f} MiB, and the limit is {MAX_FILE_BYTES >> 20} MiB"
            )
        raw = path.read_bytes()
    except OSError as error:
        raise DamagedFile(error.strerror or str(error)) from error
    text = decode_text(raw)
    if not text.strip():
        raise DamagedFile("it is empty")
    if _nesting(text) > MAX_NESTING:
        raise DamagedFile(f"it nests deeper than the limit of {MAX_NESTING} levels")
    try:
        data = json.loads(text)
    except ValueError as error:
        raise DamagedFile(f"it is cut short or not JSON ({error})") from error
    if not isinstance(data, dict):
        raise DamagedFile("it is not a JSON object")
    return data


def decode_text(raw: bytes) -> str:
    """Text as editors save it, in the first of the encodings that fits."""
    # With nothing to sample, it cannot prefer another because the text looks odd.
    found = from_bytes(raw, steps=1, chunk_size=0, threshold=math.inf, cp_isolation=_ENCODINGS)
    return str(found.best())


def _nesting(text: str) -> int:
    """Depth of brackets outside strings, found without recursion."""
    raw = text.encode().replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(raw.translate(None, _NOT_STRUCTURE), np.uint8)
    marks = marks[~np.logical_xor.accumulate(marks == ord('"'))]
    moves = ((marks == ord("[")) | (marks == ord("{"))).astype(np.int8)
    moves -= (marks == ord("]")) | (marks == ord("}"))
    return int(moves.cumsum(dtype=np.int32).max(initial=0))
