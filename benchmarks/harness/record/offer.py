"""What two commits that take turns tell each other."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Offer:
    batch: int = 0  # the calls that it wants in its loop's next batch, if it wants one
    seconds: float = 0.0  # that a call took in its last
