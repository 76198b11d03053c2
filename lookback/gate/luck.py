"""In about half of all CUDA contexts each launch takes a little longer, for as long as they live.

A call of many small kernels then runs at one of two speeds, whatever the commit. The harness times
an empty launch in each new context, which tells the two kinds of context apart.
"""

from dataclasses import dataclass

import numpy as np

from reports.analysis.scale import Floats

_APART = 0.01  # the share by which an empty launch must differ, to show another kind of context
_MOST = 0.08  # of a call that is nothing but launches


@dataclass(frozen=True)
class Luck:
    slow_from: float = np.inf  # seconds for an empty launch
    cost: float = 0.0  # of a slow context, as a share of the call
    #: The most that luck may add at the head, or take off, while no commit has met both kinds.
    unknown: float = 0.0

    @classmethod
    def of(cls, values: Floats, launches: Floats) -> "Luck":
        """Each has a row for a round, and the columns base and head.

        The cost is what parts the readings of one commit, so a call that launches a graph, or on
        a stream with a luck of its own, has none.
        """
        if not (launches.size and launches.all()) or np.ptp(launches) < _APART * launches.min():
            return cls()
        middle = (launches.min() + launches.max()) / 2
        slow = launches > middle
        mixed = [(v[s], v[~s]) for v, s in zip(values.T, slow.T, strict=True) if 0 < s.mean() < 1]
        if not mixed:
            return cls(unknown=_MOST if slow[0, 1] else -_MOST)
        costs = [np.median(slower) / np.median(quicker) - 1 for slower, quicker in mixed]
        weights = [len(slower) * len(quicker) for slower, quicker in mixed]
        return cls(middle, float(np.clip(np.average(costs, weights=weights), 0, _MOST)))

    def removed(self, values: Floats, launches: Floats) -> Floats:
        return values / (1 + self.cost * (launches > self.slow_from))
