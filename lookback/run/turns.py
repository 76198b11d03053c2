"""Let two measurements that are alive at once take turns, so that both meet the same machine."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from lookback_bench.harness.record.offer import Offer

Result = TypeVar("Result")


@dataclass
class Waiting:
    """A measurement stands still until `go`."""

    place: tuple[Any, ...]  # how far it has come, in an order that both share
    together: bool  # it will only prepare, which the other may do meanwhile
    go: Callable[[Offer], object] = lambda _: None  # is told the other's `offer` at this place
    offer: Offer = field(default_factory=Offer)


def take_turns(sides: Sequence[Generator[Waiting, None, Result]]) -> list[Result]:
    """The one that is behind goes next, and of two that are level the one that has waited."""
    results: dict[int, Result] = {}
    waiting: dict[int, Waiting] = {}  # the longest wait first

    def advance(side: int) -> None:
        try:
            waiting[side] = next(sides[side])
        except StopIteration as end:
            results[side] = end.value

    try:
        for side in range(len(sides)):
            advance(side)
        while waiting:
            chosen = list(waiting)
            if not all(each.together for each in waiting.values()):
                chosen = [min(waiting, key=lambda s: (waiting[s].place, not waiting[s].together))]
            for side in chosen:
                own = waiting.pop(side)
                level = (other.offer for other in waiting.values() if other.place == own.place)
                own.go(next(level, Offer()))
            for side in chosen:
                advance(side)
    finally:
        for measurement in sides:
            measurement.close()
    return [results[side] for side in range(len(sides))]
