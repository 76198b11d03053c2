"""What the benchmarks of the primitives share: finding one, checking its answer, and its peers."""

import contextlib
import importlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, ClassVar

from .harness.case.benchmark import Benchmark, Peer, PeerMissingError
from .harness.timing.host import Action, Host
from .inputs import Array
from .peers import cub, pytorch

HOST_LIMIT = 1 << 20  # elements

# Here several workers import it at once, and in `setup` each would alone. That reports any failure.
with contextlib.suppress(Exception):
    importlib.import_module("primitives")


def primitive(name: str) -> Any:
    """A public name of `primitives`. Skips the case if the commit being measured lacks it."""
    try:
        return getattr(importlib.import_module("primitives"), name)
    except ModuleNotFoundError as error:
        if error.name != "primitives":
            raise
    except AttributeError as error:
        if name not in str(error):
            raise
    raise NotImplementedError(f"this commit has no primitives.{name}")


def _need_a_gpu(*params: Any) -> None:
    raise PeerMissingError("CUB, CuPy and PyTorch are missing as peers: they need a GPU")


class PrimitiveBenchmark(Benchmark):
    """`setup` leaves the arrays that a call writes in `outputs`, and their answers in `expected`.

    A subclass offers peers as methods: `peer_cub`, `peer_torch`, and `with_xp` for the plainest
    code in CuPy or, on the host, NumPy. One that does not apply raises NotImplementedError.
    """

    outputs: Sequence[Array]
    expected: Sequence[Array]
    #: The CUB libraries that the cases load.
    cub_libraries: ClassVar[Sequence[cub.Library]] = ()

    def require(self, name: str, size: int) -> Any:
        function = primitive(name)
        if not self.on_gpu and size > HOST_LIMIT:
            raise NotImplementedError("the host sweep stops at 2^20 elements")
        self.items = size
        return function

    def blank(self, like: Array) -> Array:
        return self.spoil(self.xp.empty(like.shape, like.dtype))

    def spoil(self, array: Array) -> Array:
        """Fill an output, so that an answer left by an earlier call cannot pass for a new one."""
        array.reshape(-1).view("uint8").fill(0xA5)
        return array

    def check(self, *params: Any) -> None:
        self.compare(self.outputs, self.expected)

    def compare(self, answers: Sequence[Array], expected: Sequence[Array]) -> None:
        for answer, right in zip(answers, expected, strict=True):
            if (answer.size, answer.dtype) != (right.size, right.dtype):
                raise AssertionError(f"wrong answer: {answer.size} values of {answer.dtype}")
            wrong = answer.reshape(-1) != right.reshape(-1)
            if wrong.any():
                first = int(wrong.argmax())
                found, wanted = answer.reshape(-1)[first], right.reshape(-1)[first]
                raise AssertionError(f"wrong answer: {found} at {first}, in place of {wanted}")

    def writing_peer(self, call: Action) -> Peer:
        """A peer that writes to our outputs."""
        for output in self.outputs:
            self.spoil(output)
        return Peer(call, lambda _: self.check())

    def returning_peer(self, call: Action, expected: Sequence[Array] | None = None) -> Peer:
        """A peer that returns an array or a tensor, or a tuple of them."""

        def check(result: Any) -> None:
            results = result if isinstance(result, tuple) else (result,)
            arrays = [pytorch.as_array(self.xp, each) for each in results]
            self.compare(arrays, expected or self.expected)

        return Peer(call, check)

    def with_xp(self) -> Peer:
        raise NotImplementedError

    def peer_cupy(self, *params: Any) -> Peer:
        return self.with_xp()

    def peer_numpy(self, *params: Any) -> Peer:
        if self.on_gpu:
            raise NotImplementedError
        return self.with_xp()

    def _peers(self) -> dict[str, Callable[..., Any]]:
        found = super()._peers()
        return found if self.on_gpu else {"peer_numpy": self.peer_numpy, "peer_cupy": _need_a_gpu}

    @classmethod
    def _build_peers(cls, backend: Host) -> list[Future[Any]]:
        return [library.start_build() for library in cls.cub_libraries] if backend.on_gpu else []
