"""For a k that no block holds. The sorts order whole rows, or first their groups' maxima, and then
only the k best groups."""

import enum
from dataclasses import replace
from math import isqrt

from ..arguments import MAX_INDEXED
from ..errors import ArgumentValueError
from ..runtime.counts import Count
from ..runtime.device import Launch, Params
from ..runtime.indexing import divisor
from ..runtime.launch import Plan
from ..runtime.shapes import ceil_div, power_below
from ..sort.key_order import KeyOrder
from ..sort.plan import SortPlanner
from .rows import Level, Rows, aligned

_THREADS, _ITEMS = 256, 4
_POSITION_BYTES = 4
_LEAST_GROUP = 4  # with smaller ones, three sorts take as long as one of everything


class _Step(enum.IntEnum):
    """As in top_k_copy.cu."""

    NUMBER, CHOOSE, GATHER, FINISH = range(4)


def plan_by_sorting(rows: Rows) -> Plan:
    group = min(max(power_below(isqrt(2 * rows.length // rows.k)), rows.vector), rows.span)
    if group < _LEAST_GROUP or _LEAST_GROUP * group * rows.k > rows.length:
        group = 1
    level = Level(group, ceil_div(rows.length, group))
    gathered = rows.k * group if group > 1 else rows.length
    if (most := rows.count * max(level.length, gathered)) > MAX_INDEXED:
        raise ArgumentValueError(
            f"k is {rows.k}, which needs a sort of {most} elements of values, but that allows "
            f"{MAX_INDEXED}"
        )

    def sort(length: int, sizes: tuple[int, int], order: KeyOrder) -> Plan:
        count = Count(rows.count * length)
        return SortPlanner(rows.device, count, sizes, order, False).rows(length)

    pairs = (rows.key_bytes, _POSITION_BYTES), rows.best_first
    sorts = [sort(gathered, *pairs)]
    if group > 1:
        # The chosen groups go back into their own order, which keeps the last sort stable.
        by_position = KeyOrder(0, 2 ** level.length.bit_length() - 1, 0)
        sorts += [sort(level.length, *pairs), sort(rows.k, (_POSITION_BYTES, 0), by_position)]
    keys = max(each.scratch_bytes for each in sorts)
    positions = keys + aligned(most * rows.key_bytes)
    chosen = positions + aligned(most * _POSITION_BYTES)

    def run(plan: Plan, *arrays: int) -> list[Launch]:
        return [replace(launch, in_scratch=arrays) for launch in plan.launches]

    def copy(step: _Step, width: int, pitch: int) -> Launch:
        tiles = ceil_div(width, _THREADS * _ITEMS)
        params: Params = {"width": width, "tiles": divisor(tiles), "pitch": pitch}
        params["group_bits"] = group.bit_length() - 1
        params |= {"keys": keys, "positions": positions, "chosen": chosen}
        shape = tiles * _THREADS, _THREADS
        return rows.launch("top_k_copy", *shape, params, ITEMS=_ITEMS, STEP=int(step))

    launches = []
    if group > 1:
        pyramid = rows.pyramid([level], [keys], level.length * rows.key_bytes)
        launches += [
            rows.maxima(pyramid, 1, rows.length, rows.dense and not rows.skewed, tally=False),
            copy(_Step.NUMBER, level.length, level.length),
            *run(sorts[1], keys, positions),
            copy(_Step.CHOOSE, rows.k, level.length),
            *run(sorts[2], chosen),
        ]
    launches += [
        copy(_Step.GATHER, gathered, gathered),
        *run(sorts[0], keys, positions),
        copy(_Step.FINISH, rows.k, gathered),
    ]
    chosen_bytes = rows.count * rows.k * _POSITION_BYTES * (group > 1)
    return Plan(rows.device, launches, 0, chosen + chosen_bytes)
