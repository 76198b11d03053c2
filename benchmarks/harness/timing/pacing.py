"""Rest between samples where the SM clock drops, as it does at the GPU's power cap."""

from collections.abc import Callable
from time import perf_counter, sleep

# Shorter calls leave the GPU idle for much of each sample anyway.
SHORTEST_WATCHED = 200e-6  # seconds
DROPPED, RECOVERED = 0.97, 0.99  # of the full clock. Boost moves by a percent with temperature.
REST_PER_SECOND = 3  # with it a 16384^3 matmul repeats to 0.06%, and without to 4.8%
WARMING_REST = 1  # a warm-up only has to stay under the cap
LONGEST_REST = 1.0  # seconds
COOLING_STEP = 0.01


class Pacer:
    def __init__(self, read_clock: Callable[[], float]) -> None:
        self._read_clock = read_clock
        self._full = read_clock()
        self.resting = False

    def start(self) -> None:
        """For each call that is timed."""
        self._full = max(self._full, self._read_clock())
        self.resting = False

    def after(self, seconds: float, rest: float = REST_PER_SECOND) -> float:
        """Call it after each sample, whose length it hands back."""
        if not self.resting and seconds >= SHORTEST_WATCHED:
            self.resting = self.recover()
        if self.resting:
            sleep(min(rest * seconds, LONGEST_REST))
        return seconds

    def after_warm_up(self, seconds: float) -> None:
        """Whose last call took so long. The first sample is then as rested as any other."""
        if self.resting:
            self.recover()
            self.after(seconds, REST_PER_SECOND - WARMING_REST)

    def recover(self) -> bool:
        """After work with no rests. Whether the clock had dropped."""
        if dropped := not self.is_full(self._read_clock()):
            self._cool()
        return dropped

    def is_full(self, clock: float) -> bool:
        return clock >= DROPPED * self._full

    def _cool(self) -> None:
        deadline = perf_counter() + LONGEST_REST
        while (clock := self._read_clock()) < RECOVERED * self._full:
            if perf_counter() > deadline:
                self._full = clock  # it has warmed up for good
                return
            sleep(COOLING_STEP)
