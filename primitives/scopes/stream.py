"""The current stream."""

import sys
from contextlib import ExitStack
from typing import Any

from .. import arguments as check
from ..errors import ArgumentTypeError
from ..jit.modules import require_cupy
from ..runtime.cuda import ForeignStream, order_streams
from ..runtime.driver import is_capturing
from ..runtime.gpus import device_index
from .device import ScopedDevice
from .scope import Scope


def handle_of(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__") and not isinstance(stream, type):
        return int(stream.__cuda_stream__()[1])
    if isinstance(getattr(stream, "cuda_stream", ""), int | None):
        return stream.cuda_stream or 0
    raise ArgumentTypeError(
        f"stream is {stream!r}, but must be None, a stream of CuPy, PyTorch or Warp, or an object "
        "with __cuda_stream__"
    )


def device_of(stream: Any) -> int | None:
    """None for one that does not say, such as CuPy's default stream, which serves every GPU."""
    if (index := getattr(stream, "device_id", -1)) >= 0:
        return index
    if type(stream).__module__.startswith(("torch", "warp")):
        return device_index(stream.device, "stream's device")
    return None


def _torch_cuda() -> Any:
    torch = sys.modules.get("torch")
    return torch.cuda if torch and torch.cuda.is_available() else None


def current_streams() -> list[Any]:
    """CuPy's, and PyTorch's if the program has imported that, on the current GPU."""
    torch = _torch_cuda()
    return [require_cupy().cuda.get_current_stream(), *([torch.current_stream()] if torch else [])]


def make_current(stream: Any, undo: ExitStack) -> list[int]:
    """On the current GPU. Returns the handles of the streams that it replaces."""
    cupy, handle, replaced = require_cupy(), handle_of(stream), current_streams()
    library = type(stream).__module__.partition(".")[0]
    # CuPy's own exit would forget a stream that `use` had made current.
    undo.callback(replaced[0].use)
    if library == "cupy":
        undo.enter_context(stream)
    else:
        undo.enter_context(cupy.cuda.Stream.from_external(ForeignStream(handle)))
    if torch := _torch_cuda():
        undo.callback(torch.set_stream, replaced[1])
        if library == "torch":
            torch.set_stream(stream)
        else:
            torch.set_stream(torch.ExternalStream(handle) if handle else torch.default_stream())
    if library == "warp":
        replaced.append(stream.device.stream)
        undo.callback(stream.device.set_stream, replaced[-1], False)
        stream.device.set_stream(stream, False)
    return [other for other in dict.fromkeys(map(handle_of, replaced)) if other != handle]


class ScopedStream(Scope):
    """Makes a stream, and its GPU, current in this thread. None changes nothing.

    With `sync_enter` it waits for the work on the streams that it replaces, and with `sync_exit`
    they then wait for it. The host waits for neither.
    """

    def __init__(self, stream: Any, sync_enter: bool = True, sync_exit: bool = False) -> None:
        super().__init__()
        self.stream = stream
        self.sync_enter = check.flag(sync_enter, "sync_enter")
        self.sync_exit = check.flag(sync_exit, "sync_exit")
        self._handle = 0 if stream is None else handle_of(stream)

    def _apply(self, undo: ExitStack) -> Any:
        if self.stream is None:
            return None
        undo.enter_context(ScopedDevice(device_of(self.stream)))
        others = make_current(self.stream, undo)
        # A capture can neither wait for work outside it nor be waited for.
        if any(map(is_capturing, [self._handle, *others])):
            others = list(filter(is_capturing, others))
        for other in others:
            if self.sync_enter:
                order_streams(other, self._handle)
            if self.sync_exit:
                undo.push(lambda *error, other=other: self._join(other, error[0] is not None))
        return self.stream

    def _join(self, other: int, failed: bool) -> None:
        try:
            order_streams(self._handle, other)
        except RuntimeError:
            if not failed:  # or this would hide what broke the stream
                raise
