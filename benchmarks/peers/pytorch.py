"""PyTorch as a peer, on the same memory as our arrays."""

import functools
from typing import Any

from ..harness.case.benchmark import PeerMissingError


def load(*arrays: Any) -> tuple[Any, ...]:
    """The torch module, then a tensor for each array."""
    torch = _import()
    if isinstance(torch, str):
        raise PeerMissingError(f"PyTorch is missing: {torch}")
    return torch, *map(torch.from_dlpack, arrays)


@functools.cache
def _import() -> Any:
    """The module, or why it cannot be used."""
    try:
        import torch
    except (ImportError, OSError) as error:
        return str(error)
    return torch if torch.cuda.is_available() else "the installed build cannot use this GPU"


def as_array(xp: Any, result: Any) -> Any:
    is_tensor = type(result).__module__.startswith("torch")
    return xp.from_dlpack(result) if is_tensor else xp.asarray(result)
