"""What no work and empty launches cost in this context, to hold a call's readings against."""

import statistics
from functools import cached_property, partial
from typing import Any

from .host import Action
from .stopwatch import Stopwatch

BASELINE_SAMPLES, BASELINE_SPIN = 9, 300e-6
FEW_LAUNCHES, FEW_SAMPLES = 4, 3
CHAIN_LAUNCHES, CHAIN_SAMPLES, CHAIN_SPIN = 32, 6, 1e-3
CLEAREST_LAUNCH = 0.5e-6  # what a launch must add to a reading, to be told from none


class Baselines:
    """Each is in seconds."""

    def __init__(self, cupy: Any, watch: Stopwatch) -> None:
        self._xp, self._watch = cupy, watch
        chain = partial(self._chain, CHAIN_LAUNCHES)
        readings = (watch.read(chain, CHAIN_SPIN, alone=True) for _ in range(CHAIN_SAMPLES))
        #: It differs between contexts, and so does the time of a call with many launches. It is
        #: taken before a commit's code can change it.
        self.launch_in_a_chain = min(reading.seconds for reading in readings) / CHAIN_LAUNCHES

    def _chain(self, launches: int) -> None:
        for _ in range(launches):
            self._watch.bare_launch()

    def _median(self, call: Action, alone: bool = True) -> float:
        readings = []
        for _ in range(BASELINE_SAMPLES):
            self._watch.prepare(None)
            readings.append(self._watch.read(call, BASELINE_SPIN, alone).seconds)
        return statistics.median(readings)

    @cached_property
    def launch(self) -> float:
        return self._median(self._watch.bare_launch)

    @cached_property
    def queuing_a_few(self) -> float:
        few = partial(self._chain, FEW_LAUNCHES)
        return statistics.median(self._watch.rehearse(few)[0] for _ in range(FEW_SAMPLES))

    @cached_property
    def no_work(self) -> float:
        """A reading up to this holds no work: the emptiest kernel reads 1.6 us more than none."""
        nothing = self._median(lambda: None)
        gap = self.launch - nothing
        return nothing + gap / 3 if gap > CLEAREST_LAUNCH else 0.0

    @cached_property
    def usual_waits(self) -> float:
        """What holding and joining another stream adds to a launch on it."""

        def waits(stream: Any) -> float:
            def launch() -> None:
                with stream:
                    self._watch.bare_launch()

            return self._median(launch, alone=False) - self.launch

        return max(0.0, min(waits(self._xp.cuda.Stream(non_blocking=True)) for _ in range(2)))
