"""The few CUDA driver calls that CuPy lacks or makes too slowly.

A launch through ctypes from one pre-packed buffer costs less than `cupy.RawKernel`'s, which is
what leaves room for argument checks within the budget for a call.
"""

import ctypes
import struct
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from ctypes import byref, c_char_p, c_int, c_uint64, c_void_p
from functools import cache
from typing import Any

from .device import CALL_ARRAYS, Launch, Launcher, call_format

# From cuda.bindings' enums, which a first call has no time to import. A test compares the two.
_OUT_OF_MEMORY, _NOT_READY, _OTHER_STREAM_CAPTURING = 2, 600, 906
_CAPTURE_RELAXED, _PROGRAMMATIC_SERIALIZATION, POINTER_DEVICE = 2, 6, 9
_NO_DESTRUCTOR_SYNC, _MOVE_REFERENCE = 1, 1

# A thread's buffer holds the addresses of the two arguments, a CUlaunchConfig (shape, stream,
# attributes) and a Call. A frame, for each number of arrays, is all that follows the first address.
_FRAMES = [struct.Struct(f"40sP16s{call_format(n)}") for n in range(CALL_ARRAYS + 1)]
_FRAME_AT, _CONFIG_AT, _CALL_AT = 8, 16, 72
_PARAMS_AT, _MOST_PARAMS = _FRAME_AT + _FRAMES[0].size, 4096  # of a launch that is resized
_EARLY_START = (c_uint64 * 9)(_PROGRAMMATIC_SERIALIZATION, 1)  # a CUlaunchAttribute

# Set while the profiler times our launches with events. Given the function, launch and stream.
around_launch: Callable[[c_void_p, Launch, int], AbstractContextManager[None]] | None = None


class OutOfDeviceMemory(MemoryError, RuntimeError):
    pass


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def _error(status: int, action: str) -> RuntimeError:
    text = c_char_p()
    _library().cuGetErrorString(status, byref(text))
    kind = OutOfDeviceMemory if status == _OUT_OF_MEMORY else RuntimeError
    return kind(f"{action} failed: {(text.value or b'unknown').decode()} (CUDA error {status})")


def call(name: str, *arguments: Any) -> None:
    """Bare ints pass as C ints, so wrap handles, addresses and sizes."""
    if status := getattr(_library(), name)(*arguments):
        raise _error(status, name)


def ask(name: str, *arguments: Any) -> int:
    """The answer of a function whose first argument receives an int."""
    answer = c_int()
    call(name, byref(answer), *arguments)
    return answer.value


def has_happened(event: c_void_p) -> bool:
    status = _library().cuEventQuery(event)
    if status and status != _NOT_READY:
        raise _error(status, "cuEventQuery")
    return not status


def is_capturing(stream: int) -> bool:
    if not stream:  # the default stream cannot be captured
        return False
    state = c_int()
    status = _library().cuStreamIsCapturing(c_void_p(stream), byref(state))
    if status == _OTHER_STREAM_CAPTURING:  # what it answers under its other handle
        return False
    if status:
        raise _error(status, "cuStreamIsCapturing")
    return state.value != 0


def stream_id(stream: int) -> int:
    answer = c_uint64()
    if status := _library().cuStreamGetId(c_void_p(stream), byref(answer)):
        raise _error(status, "cuStreamGetId")
    return answer.value


def flag_graphs_end(stream: int) -> c_uint64:
    """Stays zero until CUDA destroys the graph being captured, its copies and its executables."""
    c = ctypes.CDLL("msvcrt" if sys.platform == "win32" else None)
    c.calloc.restype = c_void_p
    flag = c_void_p(c.calloc(1, 8))  # never freed, as CUDA may write it after Python has ended
    graph, owner = c_void_p(), c_void_p()
    capture = c_void_p(stream), byref(c_int()), None, byref(graph), None, None
    call("cuStreamGetCaptureInfo_v2", *capture)
    # The destructor runs on a thread of CUDA's, and must not need the GIL. C's `time` sets a word.
    call("cuUserObjectCreate", byref(owner), flag, c.time, 1, _NO_DESTRUCTOR_SYNC)
    call("cuGraphRetainUserObject", graph, owner, 1, _MOVE_REFERENCE)
    return c_uint64.from_address(flag.value or 0)


@contextmanager
def outside_capture() -> Iterator[None]:
    """Lets this thread load modules and allocate while some stream is being captured."""
    mode = c_int(_CAPTURE_RELAXED)
    call("cuThreadExchangeStreamCaptureMode", byref(mode))
    try:
        yield
    finally:
        call("cuThreadExchangeStreamCaptureMode", byref(mode))


class _Thread(threading.local):
    def __init__(self) -> None:
        buffer = ctypes.create_string_buffer(_PARAMS_AT + _MOST_PARAMS)
        view = memoryview(buffer).cast("B")  # which is quicker to pack into
        struct.pack_into("P", view, 0, ctypes.addressof(buffer) + _CALL_AT)
        self.frame = view, byref(buffer, _CONFIG_AT), byref(buffer)
        self.params = ctypes.addressof(buffer) + _PARAMS_AT
        self.has_context = False


thread = _Thread()


def find_context() -> bool:
    """False in a thread that has not used the GPU yet."""
    context = c_void_p()
    call("cuCtxGetCurrent", byref(context))
    thread.has_context = bool(context)
    return thread.has_context


def launcher(function: int, launch: Launch) -> Launcher:
    params = ctypes.create_string_buffer(launch.packed_params())
    shape = launch.blocks, 1, 1, launch.threads, 1, 1, launch.shared_bytes
    head = struct.pack("P7I", ctypes.addressof(params), *shape)
    handle, submit = c_void_p(function), _library().cuLaunchKernelEx
    packers = [frame.pack_into for frame in _FRAMES]
    attributes = struct.pack("QI", ctypes.addressof(_EARLY_START), launch.early)
    fault = launch.fault

    def run(stream: int, arrays: list[int], scratch: int, slots: int, tag: int) -> None:
        buffer, config, arguments = thread.frame
        pack = packers[len(arrays)]
        pack(buffer, _FRAME_AT, head, stream, attributes, *arrays, scratch, slots, tag, fault)
        if (around := around_launch) is None:
            status = submit(config, handle, arguments, None)
        else:
            with around(handle, launch, stream):
                status = submit(config, handle, arguments, None)
        if status:
            raise _error(status, f"launching {launch.kernel.entry}")

    run.params = params  # type: ignore[attr-defined]  # which keeps its address valid
    return run


def resizing_launcher(function: int, launch: Launch) -> Launcher:
    """Threads may give it different sizes at once, so `Params` go into each one's own buffer."""
    resize, fault = launch.resize, launch.fault
    assert resize
    words = len(resize(1, 1)) - 1
    others = launch.packed_params()[8 * words :]
    shape = struct.pack("6I", 1, 1, launch.threads, 1, 1, launch.shared_bytes)
    handle, submit = c_void_p(function), _library().cuLaunchKernelEx
    packers = [
        struct.Struct(f"PI24sP16s{call_format(n)}{words}q{len(others)}s").pack_into
        for n in range(CALL_ARRAYS + 1)
    ]
    attributes = struct.pack("QI", ctypes.addressof(_EARLY_START), launch.early)

    def run(stream: int, given: list[Any], scratch: int, slots: int, tag: int) -> None:
        buffer, config, arguments = thread.frame
        *arrays, sizes = given
        blocks, *first = resize(*sizes)
        packers[len(arrays)](
            buffer, _FRAME_AT, thread.params, blocks, shape, stream, attributes,
            *arrays, scratch, slots, tag, fault, *first, others,
        )  # fmt: skip
        if (around := around_launch) is None:
            status = submit(config, handle, arguments, None)
        else:
            with around(handle, launch.resized(sizes), stream):
                status = submit(config, handle, arguments, None)
        if status:
            raise _error(status, f"launching {launch.kernel.entry}")

    return run
