"""What PyTorch's tensors need besides an address. PyTorch is never imported here."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from ..errors import ArgumentTypeError, ArgumentValueError


def address_of(tensor: Any, name: str) -> int:
    """Refuses a tensor whose elements are not simply in memory."""
    torch = sys.modules["torch"]
    if tensor.layout is not torch.strided or tensor.is_neg() or tensor.is_nested:
        raise ArgumentTypeError(f"{name} is sparse, nested or lazily negated, but must be dense")
    if not (tensor.is_cuda or tensor.is_cpu):
        raise ArgumentValueError(f"{name} is on {tensor.device}, but must be on the CPU or CUDA")
    try:
        address = tensor.data_ptr()
        # Where the storage is null, the address of a view is just its offset.
        if address != tensor.storage_offset() * tensor.element_size() or not tensor.numel():
            return int(address)
    except (RuntimeError, TypeError):
        pass
    raise ArgumentTypeError(
        f"{name} is a {type(tensor).__name__} with no memory of its own, but must be a plain "
        "tensor; pass the one that it wraps"
    )


def stream_finder(index: int) -> Callable[[], int]:
    """Tells PyTorch's current stream on that GPU."""
    return partial(sys.modules["torch"]._C._cuda_getCurrentRawStream, index)


def require_no_gradient(tensor: Any, name: str) -> None:
    if tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise ArgumentValueError(
            f"{name} requires grad, but autograd cannot follow a write to it; call this under "
            f"torch.no_grad(), or pass {name}.detach()"
        )


def write_noter() -> Callable[[Any], None]:
    """Given a tensor, it makes autograd refuse a backward pass that needs the old contents."""
    return sys.modules["torch"].autograd.graph.increment_version
