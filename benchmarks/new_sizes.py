"""Wall time in a program whose sizes change at every step."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .base import PrimitiveBenchmark
from .harness.case.benchmark import Peer
from .harness.timing.host import Action
from .harness.timing.sampling import Rule, Samples
from .inputs import summands
from .peers import pytorch

SMALLEST, LARGEST = 1000, 100_000
SIZE_COUNT = 5000  # more than any cache of layouts holds, so each is new when it comes round
SEGMENT, KEPT = 32, 50


class Case(NamedTuple):
    function: str
    # The call's arguments, given the input, an output like it, offsets, indices and the size.
    arguments: Callable[..., tuple[Any, ...]]
    written: int  # the place among those of the array that is checked
    answer: Callable[[Any, Any], Any]  # given CuPy and the input
    torchs: Callable[..., Any]  # given PyTorch and the arguments


CASES = {
    "scan": Case(
        "array_scan",
        lambda x, y, offsets, indices, n: (x[:n], y[:n]),
        1,
        lambda xp, x: xp.cumsum(x),
        lambda torch, x, out: torch.cumsum(x, 0, out=out),
    ),
    "sum": Case(
        "array_sum",
        lambda x, y, offsets, indices, n: (x[:n], y[:1]),
        1,
        lambda xp, x: xp.sum(x),
        lambda torch, x, out: torch.sum(x, 0, keepdim=True, out=out),
    ),
    "sort": Case(
        "radix_sort_pairs",
        lambda x, y, offsets, indices, n: (x[:n], y[:n]),
        0,
        lambda xp, x: xp.sort(x),
        lambda torch, x, out: torch.sort(x, stable=True),
    ),
    "segmented sum": Case(
        "segmented_reduce",
        lambda x, y, offsets, indices, n: (x[:n], offsets[: n // SEGMENT + 1], y[: n // SEGMENT]),
        2,
        lambda xp, x: x[: x.size // SEGMENT * SEGMENT].reshape(-1, SEGMENT).sum(1),
        lambda torch, x, offsets, out: torch.segment_reduce(x, "sum", offsets=offsets, unsafe=True),
    ),
    "top-k": Case(
        "top_k",
        lambda x, y, offsets, indices, n: (x[:n], KEPT, y[:KEPT], indices),
        2,
        lambda xp, x: xp.sort(x)[: -KEPT - 1 : -1],
        lambda torch, x, k, out, indices: x.topk(k),
    ),
}


class _Changing(PrimitiveBenchmark):
    param_names = ["primitive", "library"]
    quick_params = [[], []]
    record_kernels = False

    def prepare(self, function: str) -> None:
        self.function = self.require(function, LARGEST)
        if not self.on_gpu:
            raise NotImplementedError("only a GPU call is planned for its size")
        self.items = None
        self.sizes = np.random.default_rng(0).permutation(range(SMALLEST, LARGEST))[:SIZE_COUNT]

    def _measure(self, call: Action, restore: Action | None, rule: Rule) -> Samples:
        return self._backend.wall_time(call, None, rule)


class NewSize(_Changing):
    """Each call is on the first 1,000 to 100,000 elements of the same arrays."""

    params = [list(CASES), ["cupy", "torch"]]

    def setup(self, name: str, library: str) -> None:
        self.case = CASES[name]
        self.prepare(self.case.function)
        xp = self.xp
        self.arrays = [summands(xp, LARGEST, "float32", seed) for seed in (0, 1)]
        self.arrays += [xp.arange(0, LARGEST, SEGMENT, "int32"), xp.zeros(KEPT, "int32")]
        views = self.views(self.arrays if library == "cupy" else pytorch.load(*self.arrays)[1:])
        for arguments in views[:300]:  # enough to compile whatever any of the sizes needs
            self.function(*arguments)
        self.next = itertools.cycle(views[300:] + views[:300]).__next__

    def views(self, arrays: Any) -> list[tuple[Any, ...]]:
        return [self.case.arguments(*arrays, n) for n in self.sizes.tolist()]

    def run(self, *params: Any) -> None:
        self.function(*self.next())

    def check(self, *params: Any) -> None:
        self.arrays[0][:] = summands(self.xp, LARGEST, "float32", 0)
        arguments = self.next()
        first, written = (pytorch.as_array(self.xp, arguments[i]) for i in (0, self.case.written))
        answer = self.case.answer(self.xp, first)
        self.function(*arguments)
        self.compare([written], [answer])

    def peer_torch(self, *params: Any) -> Peer:
        torch, *tensors = pytorch.load(*self.arrays)
        call, following = self.case.torchs, itertools.cycle(self.views(tensors)).__next__
        return Peer(lambda: call(torch, *following()), lambda _: None)
