"""Cards of one model share a history, yet each runs each case a little faster or slower."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from reports.analysis.scale import Floats

#: The deviation of one card from its model. Two H200s differed by up to 1.9% in long calls.
CARD_NOISE = 0.01
#: How far one card may lie from its model by chance.
CARD_MARGIN = 3.5 * CARD_NOISE

_LEAST_VALUES = 3  # with fewer, a card's offset is just more noise
_MOST_CARDS = 32  # likewise for all but the most used, which bounds the work
_NEIGHBOURS = 3  # values on each side of a change of card: the fewest that outvote a stray
_MOST_GAP = 4 * math.sqrt(2) * CARD_NOISE  # a larger one is the code's doing
_NARROWING = (1, 0.5, 0.25, 0.12, 0.12)  # of the cards' noise: how far a gap may miss, by round


@dataclass(frozen=True)
class Cards:
    """What the cards add to each point of one series."""

    offsets: Floats  # the best guess
    noise: Floats  # from cards that measured too little for a guess
    shapes: Floats  # for each other card, `CARD_NOISE` where it measured and zero elsewhere


def fit_cards(y: Floats, card: NDArray[np.integer] | None) -> Cards:
    """Guess the offsets from the gaps where one card follows another."""
    if card is None or (card == card[0]).all():
        return Cards(np.zeros(len(y)), np.zeros(len(y)), np.zeros((0, len(y))))
    names, counts = np.unique(card, return_counts=True)
    most_used = np.argsort(-counts, kind="stable")[:_MOST_CARDS]
    member = card == names[most_used[counts[most_used] >= _LEAST_VALUES], None]
    known = member.any(axis=0)
    offsets = _offsets(y[known], member[:, known]) @ member if len(member) > 1 else np.zeros(len(y))
    return Cards(offsets, np.where(known, 0, CARD_NOISE), CARD_NOISE * member)


def _offsets(y: Floats, member: NDArray[np.bool_]) -> Floats:
    changes = np.flatnonzero(np.diff(member.argmax(axis=0))) + 1
    runs = [y[start:stop] for start, stop in pairwise([0, *changes, len(y)])]
    gaps = np.array(
        [
            np.median(new[:_NEIGHBOURS]) - np.median(old[-_NEIGHBOURS:])
            for old, new in pairwise(runs)
        ]
    )
    design = member[:, changes].T.astype(float) - member[:, changes - 1].T
    offsets = np.zeros(len(member))
    # A gap that holds a step of the code disagrees with the others, and counts less each round.
    for width in CARD_NOISE * np.array(_NARROWING):
        weights = (np.abs(gaps) < _MOST_GAP) / (width**2 + (gaps - design @ offsets) ** 2)
        normal = design.T * weights @ design + np.eye(len(member)) / (2 * CARD_NOISE) ** 2
        offsets = np.linalg.solve(normal, design.T * weights @ gaps)
    return offsets
