"""The seam: every launch and device allocation goes through a `Device`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from .tuning import Tuning

# `Call` in include/core/types.cuh: five arrays, the scratch, slots, tag and fault record.
CALL_ARRAYS = 5


def call_format(arrays: int) -> str:
    """Its bytes as `struct` spells them, where the arrays after the first few are null."""
    return f"{arrays}P{8 * (CALL_ARRAYS - arrays)}x4P"


#: The fields of a kernel's `Params` by name, in its order. Each is one or more 64-bit words.
Params = dict[str, int | Sequence[int]]
#: What differs between the calls that share a launch with `resize`.
Sizes = tuple[int, int]


@dataclass(frozen=True)
class Kernel:
    """One build of FILE.cu in some primitive's folder, and the entry `lookback_NAME` in it."""

    file: str
    name: str
    traits: tuple[tuple[str, Any], ...]

    @classmethod
    def of(cls, file: str, name: str | None = None, /, **traits: Any) -> "Kernel":
        return cls(file, name or file, tuple(traits.items()))

    @property
    def entry(self) -> str:
        return f"lookback_{self.name}"


@dataclass(frozen=True)
class Launch:
    kernel: Kernel
    blocks: int
    threads: int
    params: Params
    shared_bytes: int = 0
    early: bool = False  # see wait_for_earlier_kernel in include/core/ptx.cuh
    fault: int = 0  # `Call::fault`
    in_scratch: tuple[int, ...] = ()  # offsets of arrays there that stand in for the call's
    # Given a call's `Sizes`, its blocks and then the first words of its `Params`.
    resize: Callable[[int, int], tuple[int, ...]] | None = None

    def resized(self, sizes: Sizes) -> "Launch":
        assert self.resize
        blocks, *words = self.resize(*sizes)
        params = dict(self.params)
        for name, field in params.items():
            if isinstance(field, Sequence):
                params[name] = [words.pop(0) if words else word for word in field]
            elif words:
                params[name] = words.pop(0)
        return replace(self, blocks=blocks, params=params, resize=None)

    def packed_params(self) -> bytes:
        fields = (each if isinstance(each, Sequence) else [each] for each in self.params.values())
        return b"".join((word % 2**64).to_bytes(8, "little") for each in fields for word in each)


class Launcher(Protocol):
    def __call__(
        self, stream: int, arrays: list[int], scratch: int, slots: int, tag: int, /
    ) -> None:
        """Queues the launch with this `Call`. It takes up to CALL_ARRAYS addresses."""


class Memory(Protocol):
    """Device memory that is freed, in stream order, when the last reference goes."""

    @property
    def ptr(self) -> int: ...


class Marker(Protocol):
    """A point in the GPU's work."""

    def is_reached(self) -> bool: ...


class Event(Marker, Protocol):
    def record(self, stream: int) -> None:
        """Moves it to the end of what `stream` holds now."""


class Device(ABC):
    """One GPU. Streams are raw handles."""

    tuning: Tuning
    multiprocessors: int

    @abstractmethod
    def is_current(self) -> bool:
        """Whether this thread can use the device without `activated`."""

    @abstractmethod
    def activated(self) -> AbstractContextManager[Any]: ...

    @abstractmethod
    def prepare(self, launch: Launch) -> Launcher:
        """Builds and loads the kernel if need be."""

    def prepare_resizing(self, launch: Launch) -> Launcher:
        """Likewise for a launch with `resize`, whose launcher takes `Sizes` after the addresses."""

        def run(stream: int, arrays: list[Any], scratch: int, slots: int, tag: int) -> None:
            self.prepare(launch.resized(arrays[-1]))(stream, arrays[:-1], scratch, slots, tag)

        return run

    @abstractmethod
    def current_stream(self) -> int:
        """CuPy's."""

    @abstractmethod
    def order(self, first: int, then: int) -> None:
        """Makes later work on stream `then` wait for what `first` holds now."""

    @abstractmethod
    def synchronize(self, stream: int) -> None: ...

    @abstractmethod
    def synchronize_all(self) -> None:
        """Waits for every stream."""

    @abstractmethod
    def is_capturing(self, stream: int) -> bool: ...

    @abstractmethod
    def stream_id(self, stream: int) -> int:
        """Unlike the handle, it is never given to another stream."""

    @abstractmethod
    def event(self) -> Event: ...

    @abstractmethod
    def graph_end(self, stream: int) -> Marker:
        """Is reached once the graph being captured, and every copy of it, is gone and idle."""

    @abstractmethod
    def beside_captures(self) -> AbstractContextManager[Any]:
        """Within it, this thread can free memory without spoiling another's capture."""

    @abstractmethod
    def allocate(self, size: int, stream: int) -> Memory: ...

    @abstractmethod
    def graph_memory(self, size: int, stream: int) -> AbstractContextManager[int]:
        """An address that the graph being captured on `stream` owns, for the work in the scope."""

    @abstractmethod
    def zero(self, ptr: int, size: int, stream: int) -> None: ...

    @abstractmethod
    def empty(
        self, shape: tuple[int, ...], strides: tuple[int, ...], dtype: np.dtype, stream: int
    ) -> tuple[Any, int]:
        """An array for the caller, and its address. The strides leave no gaps."""

    @abstractmethod
    def host_buffer(self, size: int) -> np.ndarray:
        """Bytes on the host that kernels can write."""
