"""Numbers and JSON in a form that stock asv stores, and never takes for a regression."""

import json
import zlib
from collections.abc import Sequence
from typing import Any

#: asv reports a row whose median moves. On top of this, no five bytes move it by 0.2%.
BASE = 10**15

_BYTES = 5
_MOST_UNPACKED_BYTES = 64 << 20


def pack(value: object) -> dict[str, Any]:
    """JSON through zlib, five bytes to a sample."""
    data = zlib.compress(json.dumps(value, separators=(",", ":")).encode(), 9)
    words = (data[at : at + _BYTES] for at in range(0, len(data), _BYTES))
    return {"samples": [BASE + int.from_bytes(word, "little") for word in words], "number": 1}


def unpack(samples: Sequence[int]) -> Any:
    """The first of what may be several runs, after `--append-samples`."""
    data = b"".join((int(sample) - BASE).to_bytes(_BYTES, "little") for sample in samples)
    try:
        return json.loads(zlib.decompressobj().decompress(data, _MOST_UNPACKED_BYTES))
    except zlib.error as error:
        raise ValueError(str(error)) from error
