"""Wall time in a program whose sizes change at every step."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from .base import PrimitiveBenchmark
from .harness.case.benchmark import Peer
from .harness.timing.host import Action
from .harness.timing.sampling import Rule, Samples
from .inputs import summands
from .peers import pytorch

SMALLEST, LARGEST = 1000, 100_000
SIZE_COUNT = 5000  # more than any cache of layouts holds, so each is new when it comes round

Arrays = tuple[Any, Any]


class NewSize(PrimitiveBenchmark):
    """Each call is on the first 1,000 to 100,000 elements of the same arrays."""

    params = [["scan", "sum", "sort"], ["cupy", "torch"]]
    param_names = ["primitive", "library"]
    quick_params = [[], []]
    record_kernels = False

    def setup(self, name: str, library: str) -> None:
        names = {"scan": "array_scan", "sum": "array_sum", "sort": "radix_sort_pairs"}
        self.function, self.name = self.require(names[name], LARGEST), name
        if not self.on_gpu:
            raise NotImplementedError("only a GPU call is planned for its size")
        self.items = None
        self.arrays = [summands(self.xp, LARGEST, "float32", seed) for seed in (0, 1)]
        self.sizes = np.random.default_rng(0).permutation(range(SMALLEST, LARGEST))[:SIZE_COUNT]
        views = self.views(self.arrays if library == "cupy" else pytorch.load(*self.arrays)[1:])
        for pair in views[:300]:  # enough to compile whatever any of the sizes needs
            self.function(*pair)
        self.next = itertools.cycle(views[300:] + views[:300]).__next__

    def views(self, arrays: Any) -> list[Arrays]:
        first, second = arrays
        return [(first[:n], second[: 1 if self.name == "sum" else n]) for n in self.sizes.tolist()]

    def run(self, *params: Any) -> None:
        self.function(*self.next())

    def check(self, *params: Any) -> None:
        self.arrays[0][:] = summands(self.xp, LARGEST, "float32", 0)
        pair = self.next()
        first, second = (pytorch.as_array(self.xp, array) for array in pair)
        answer = {"scan": self.xp.cumsum, "sum": self.xp.sum, "sort": self.xp.sort}[self.name](
            first
        )
        self.function(*pair)
        self.compare([first if self.name == "sort" else second], [answer])

    def peer_torch(self, *params: Any) -> Peer:
        torch, *tensors = pytorch.load(*self.arrays)
        calls: dict[str, Callable[..., Any]] = {
            "scan": lambda x, out: torch.cumsum(x, 0, out=out),
            "sum": lambda x, out: torch.sum(x, 0, keepdim=True, out=out),
            "sort": lambda x, out: torch.sort(x, stable=True),
        }
        call, following = calls[self.name], itertools.cycle(self.views(tensors)).__next__
        return Peer(lambda: call(*following()), lambda _: None)

    def _measure(self, call: Action, restore: Action | None, rule: Rule) -> Samples:
        return self._backend.wall_time(call, None, rule)
