"""Say on stderr which case a check is measuring, and how long its round has left."""

import sys
from collections.abc import Sequence
from time import monotonic

from reports.text import count, plain

_QUIET_SECONDS = 2  # between lines, so that a log stays short


class RoundProgress:
    def __init__(self) -> None:
        self._round = self._done = self._total = 0
        self._began = self._said = 0.0

    def start(self, commits: Sequence[str], cases: int, in_turns: bool) -> None:
        self._round, self._done, self._total = self._round + 1, 0, len(commits) * cases
        self._began = self._said = monotonic()
        how = "in turns" if in_turns else "one after the other"
        self._say(f"Measuring {' and '.join(commits)} {how}: {count(cases, 'case')}")

    def __call__(self, activity: str, finished: bool) -> None:
        self._done += finished
        if (now := monotonic()) - self._said >= _QUIET_SECONDS and self._done < self._total:
            self._said = now
            left = (now - self._began) * (self._total / self._done - 1) if self._done else 0
            self._say(activity + f", about {left:.0f} s left in this round" * bool(left))

    def _say(self, text: str) -> None:
        print(f"[{self._round}] {plain(text)}", file=sys.stderr, flush=True)
