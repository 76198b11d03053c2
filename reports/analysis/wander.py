"""Tell changes of code from a machine's moods and from changes of card.

Levels that follow wandering noise look like steps. So each proposed step and slope is tested again
under several kinds of noise, from steady to a random walk, by generalised least squares. The kind
that explains the series best decides which of them stand. One series often cannot tell the kinds
apart, so all the series of a machine vote on which are common there.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from reports.analysis.scale import Floats, Mask

# A kind of noise is white noise plus a part that remembers its last value. Each row has how much it
# remembers, its share of the differences between neighbours, and how common the kind usually is.
_MEMORY, _SHARE, USUAL_KINDS = np.array(
    [
        (0.0, 0.0, 0.70),
        (0.3, 1.0, 0.04),
        (0.5, 1.0, 0.04),
        (0.7, 1.0, 0.04),
        (0.85, 1.0, 0.04),
        (0.97, 1.0, 0.04),
        (0.8, 0.4, 0.03),
        (0.97, 0.4, 0.03),
        (0.9, 0.15, 0.02),
        (0.98, 0.1, 0.02),
    ]
).T
_USUAL_WEIGHT = 2.0  # in series; so many of a machine's own count as much as the table above
_VOTING_ROUNDS = 20
# The price of a move guards against false alarms, and overstates how rare real ones are. In a vote
# only this share of it is charged, or one faint step in many series would pass for wandering noise.
_FAIR_PRICE = 0.7
# The deviation of what wanders, in the long run. Without a limit, a series that scatters widely
# could be said to wander any distance, and no step in it would stand.
_MOST_WANDER = 0.06
_LEAST_POINTS = 10  # fewer cannot show that noise wanders
# The variance may differ this much from what neighbours' differences gave. With more freedom,
# several plain steps would pass for a wild random walk.
_LEAST_VARIANCE, _MOST_VARIANCE = 0.5, 1.6


@dataclass(frozen=True)
class Explanations:
    """A series as each kind of noise explains it."""

    costs: Floats  # in chi-squared, by kind
    voting_costs: Floats  # the same, with moves at a fair price
    kept: Mask  # by kind, then by proposed move

    def standing(self, kinds: Floats) -> Mask:
        """The moves that stand on a machine where the kinds of noise are this common."""
        weights = _likelihoods(self.costs) * kinds
        return np.asarray(weights @ self.kept > weights.sum() / 2)


def common_kinds(series: Sequence[Explanations]) -> Floats:
    """How common each kind of noise is among these series, by expectation-maximisation."""
    kinds: Floats = USUAL_KINDS
    telling = np.array([_likelihoods(one.voting_costs) for one in series if np.ptp(one.costs)])
    for _ in range(_VOTING_ROUNDS if len(telling) else 0):
        votes = telling * kinds
        tally = (votes / votes.sum(axis=1, keepdims=True)).sum(axis=0)
        kinds = (tally + _USUAL_WEIGHT * USUAL_KINDS) / (len(telling) + _USUAL_WEIGHT)
    return kinds


def explain_noise(
    y: Floats, scatter: Floats, moves: Floats, cards: Floats, price: float
) -> Explanations:
    """`moves` has a row for the shape of each move, and each one that is kept costs `price`.

    `cards` has a row for each card: the deviation of its offset where it measured, else zero.
    """
    n, count = len(y), len(moves)
    columns = np.vstack([np.ones(n), cards, moves, y - np.median(y)])
    products, costs = _whitened_products(columns, scatter)
    for given in range(1 + len(cards)):  # the overall level and the cards are fitted in any case
        products[:, given, given] += given > 0
        costs += np.log(products[:, given, given])
        _sweep(products, np.full(len(costs), given))
    products = products[:, -count - 1 :, -count - 1 :]
    for move in range(count):
        products[:, move, move] *= 1 + 1e-9  # moves can add up to another
    for move in range(count):
        _sweep(products, np.full(len(costs), move))

    # Drop the least needed move, again and again, and keep the best of all the sets passed.
    kinds = np.arange(len(costs))
    left = np.ones((len(costs), count), bool)
    best, kept = np.full(len(costs), np.inf), left.copy()
    fair = best.copy()
    for remaining in range(count, -1, -1):
        squares = products[:, -1, -1]
        variance = np.clip(squares / max(n - 1 - remaining, 1), _LEAST_VARIANCE, _MOST_VARIANCE)
        variance = variance if n >= _LEAST_POINTS else np.ones(len(costs))
        cost = costs + squares / variance + (n - 1) * np.log(variance) + price * remaining
        kept[cost < best] = left[cost < best]
        best = np.minimum(best, cost)
        fair = np.minimum(fair, cost - (1 - _FAIR_PRICE) * price * remaining)
        if remaining:
            loss = products[:, :-1, -1] ** 2 / np.abs(products.diagonal(0, 1, 2)[:, :-1])
            dropped = np.where(left, loss, np.inf).argmin(axis=1)
            _sweep(products, dropped)
            left[kinds, dropped] = False
    if not len(cards):  # then the moves were proposed under steady noise, and need no second test
        kept[0] = True
    if n < _LEAST_POINTS:
        return Explanations(0 * costs, 0 * costs, kept[0 * kinds])
    return Explanations(best, fair, kept)


def _likelihoods(costs: Floats) -> Floats:
    return np.asarray(np.exp((costs.min() - costs) / 2))


def _whitened_products(columns: Floats, scatter: Floats) -> tuple[Floats, Floats]:
    """For each kind, `columns @ inverse(covariance) @ columns.T` and the log of the determinant.

    Taking from each value what it remembers of the last leaves a tridiagonal covariance.
    """
    memory, share = _MEMORY[:, None], _SHARE[:, None]
    wandering = np.minimum(share * scatter**2, (1 - memory) * _MOST_WANDER**2)
    white, fresh = scatter**2 - wandering, (1 + memory) * wandering
    fresh[:, :1] /= 1 - memory**2
    diagonal, beside = white + fresh, -memory * white
    diagonal[:, 1:] += memory**2 * white[:, :-1]
    beside[:, -1] = 0  # all kinds are solved as one long system
    news = np.repeat(columns[:, None], len(memory), axis=1)
    news[:, :, 1:] -= memory * columns[:, None, :-1]
    pivots, _, solved, _ = lapack.dptsv(
        diagonal.ravel(), beside.ravel()[:-1], news.reshape(len(columns), -1).T
    )
    products = news.transpose(1, 0, 2) @ solved.T.reshape(news.shape).transpose(1, 2, 0)
    return products, np.log(pivots).reshape(len(memory), -1).sum(axis=1)


def _sweep(products: Floats, column: np.ndarray) -> None:
    """Put one column of each kind into its regression, or take it out again, in place."""
    kinds = np.arange(len(products))
    row, pivot = products[kinds, column], products[kinds, column, column][:, None]
    products -= row[:, :, None] * (row / pivot)[:, None, :]
    products[kinds, column] = products[kinds, :, column] = row / np.abs(pivot)
    products[kinds, column, column] = -1 / pivot[:, 0]
