"""Wall time in a program that keeps its arrays, and passes a new integer count at every step."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from .harness.case.benchmark import Peer
from .inputs import random_bits, summands
from .new_sizes import LARGEST, SMALLEST, _Changing
from .peers import pytorch

BINS, ROWS = 256, 16


class Arrays(NamedTuple):
    x: Any  # float32
    y: Any  # float32
    total: Any  # one float32
    bins: Any  # int32 below BINS
    lengths: Any  # int32
    number: Any  # one int32
    counts: Any  # BINS of int32
    flags: Any
    starts: Any  # of segments within the smallest count
    rows: Any  # ROWS of float32
    totals: Any  # one for each


class Case(NamedTuple):
    """Each call is given the primitive or PyTorch, the arrays and the count."""

    function: str
    ours: Callable[[Any, Arrays, int], Any]
    torchs: Callable[[Any, Arrays, int], Any] | None


CASES = {
    "scan": Case(
        "array_scan",
        lambda f, a, n: f(a.x, a.y, count=n),
        lambda torch, a, n: torch.cumsum(a.x[:n], 0, out=a.y[:n]),
    ),
    "sum": Case(
        "array_sum",
        lambda f, a, n: f(a.x, a.total, n),
        lambda torch, a, n: torch.sum(a.x[:n], 0, keepdim=True, out=a.total),
    ),
    "sum along an axis": Case(
        "array_sum",
        lambda f, a, n: f(a.rows, a.totals, n, 1),
        lambda torch, a, n: torch.sum(a.rows[:, :n], 1, keepdim=True, out=a.totals),
    ),
    "inner": Case(
        "array_inner",
        lambda f, a, n: f(a.x, a.y, a.total, n),
        lambda torch, a, n: torch.dot(a.x[:n], a.y[:n]),
    ),
    "max": Case(
        "array_reduce",
        lambda f, a, n: f(a.x, "max", a.total, n),
        lambda torch, a, n: torch.amax(a.x[:n], 0, keepdim=True, out=a.total),
    ),
    "cast": Case(
        "array_cast",
        lambda f, a, n: f(a.bins, a.y, n),
        lambda torch, a, n: a.y[:n].copy_(a.bins[:n]),
    ),
    "run-length": Case(
        "runlength_encode",
        lambda f, a, n: f(a.x, a.y, a.lengths, a.number, n),
        lambda torch, a, n: torch.unique_consecutive(a.x[:n], return_counts=True),
    ),
    "select": Case(
        "array_select",
        lambda f, a, n: f(a.x, a.flags, a.y, a.number, n),
        lambda torch, a, n: a.x[:n][a.flags[:n]],
    ),
    "bincount": Case(
        "array_bincount",
        lambda f, a, n: f(a.bins, a.counts, n),
        lambda torch, a, n: torch.bincount(a.bins[:n], minlength=BINS),
    ),
    "sort": Case(
        "radix_sort_pairs",
        lambda f, a, n: f(a.x, a.lengths, n),
        lambda torch, a, n: torch.sort(a.x[:n], stable=True),
    ),
    "segmented sort": Case(
        "segmented_sort_pairs", lambda f, a, n: f(a.x, a.lengths, n, a.starts), None
    ),
}


def arrays_on(xp: Any) -> Arrays:
    """With the room that a sort needs."""
    x, y = (summands(xp, 2 * LARGEST, "float32", seed) for seed in (0, 1))
    bins = (random_bits(xp, x.size, "uint32") % BINS).astype("int32")
    integers = (xp.zeros(size, "int32") for size in (x.size, 1, BINS))
    starts = xp.arange(0, SMALLEST, 100, "int32")
    rows = summands(xp, ROWS * LARGEST, "float32", 2).reshape(ROWS, -1)
    total, totals = xp.zeros(1, "float32"), xp.zeros((ROWS, 1), "float32")
    return Arrays(x, y, total, bins, *integers, y > 0, starts, rows, totals)  # type: ignore[call-arg]


class NewCount(_Changing):
    """Counts are from 1,000 to 100,000. PyTorch, which takes no count, slices its tensors."""

    params = [list(CASES), ["cupy", "torch"]]

    def setup(self, name: str, library: str) -> None:
        self.case = CASES[name]
        self.prepare(self.case.function)
        self.own = arrays_on(self.xp)
        self.arrays = self.own if library == "cupy" else Arrays(*pytorch.load(*self.own)[1:])
        self.next = itertools.cycle(self.sizes.tolist()).__next__
        for _ in range(300):  # enough to compile whatever any of the counts needs
            self.run()

    def run(self, *params: Any) -> None:
        self.case.ours(self.function, self.arrays, self.next())

    def check(self, *params: Any) -> None:
        """Against the host's path. What follows the count may be a sort's working space."""
        for array, fresh in zip(self.own, arrays_on(self.xp), strict=True):
            array[:] = fresh
        count, on_host = self.next(), Arrays(*(array.get() for array in self.own))
        for arrays in (self.arrays, on_host):
            self.case.ours(self.function, arrays, count)
        self.compare([x[:count].get() for x in self.own], [x[:count] for x in on_host])

    def peer_torch(self, *params: Any) -> Peer:
        if not (call := self.case.torchs):
            raise NotImplementedError
        torch, *tensors = pytorch.load(*self.own)
        arrays = Arrays(*tensors)
        return Peer(lambda: call(torch, arrays, self.next()), lambda _: None)
