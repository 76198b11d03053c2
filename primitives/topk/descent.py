"""Shapes top_k_rows.cu, and the levels of maxima that it goes down."""

from dataclasses import replace
from math import sqrt

from ..runtime.device import Launch, Params
from ..runtime.launch import Plan
from ..runtime.layout import VECTOR_BYTES
from ..runtime.shapes import WARP, ceil_div, power_above, power_below, slot_allowance
from .rows import ALIGNMENT, Level, Rows, aligned

_MOST_BINS, _MOST_THREADS = 2048, 1024
_LEAST_CROWD = 48  # sorting costs more for each entry as k grows, so more may then crowd a bin
_STATIC_BYTES = 2048
_GROUPS_FOR_EACH = 3  # of the k, at least. With fewer, most of a level would be read again
_CHOSEN_BYTES = 4
_SLOTS = 16  # within which `slot_of` moves entries about
#: Up to this k, no call needs the sorts and their scratch.
SMALL_K = 2048


class Descent:
    def __init__(self, rows: Rows) -> None:
        self._rows, self._table, k = rows, rows.table, rows.k
        # A row's positions count from the 16-byte boundary before it.
        self._reach = rows.length + (rows.vector - 1) * rows.skewed
        self._entry_bytes = 2 * max(rows.key_bytes, 4)
        free = rows.device.tuning.shared_bytes - 4 * _MOST_BINS - ALIGNMENT - _STATIC_BYTES
        each = self._entry_bytes + _CHOSEN_BYTES
        wanted = min(k * 3 // 2 + 48, rows.length)
        self._room = _SLOTS * min(ceil_div(wanted, _SLOTS), free // each // _SLOTS)
        self._spare_bytes = free - self._room * each

    def _level_over(self, length: int, most_bytes: int, parts: int = 1) -> Level | None:
        """It costs a block about as much to go through as its part of the chosen groups does."""
        rows = self._rows
        least = max(power_above(ceil_div(length * rows.key_bytes, max(most_bytes, 1))), rows.vector)
        most = min(power_below(length // (_GROUPS_FOR_EACH * rows.k)), rows.span)
        even = sqrt(length / rows.k * parts * self._table.balance / 100)
        group = min(max(power_below(int(1.5 * even)), least, 2 * rows.vector), most)
        return Level(group, ceil_div(length, group)) if least <= most else None

    def own_level(self) -> Level | None:
        """In shared memory. It takes more of that than usual only if a large k needs it."""
        sizes = self._table.maxima_bytes, 2 * _GROUPS_FOR_EACH * self._rows.k * self._rows.key_bytes
        levels = (
            self._level_over(self._reach, min(n, self._spare_bytes - ALIGNMENT)) for n in sizes
        )
        return next(filter(None, levels), None) if self._rows.length > self._room else None

    def in_one_launch(self) -> Plan | None:
        rows, level = self._rows, self.own_level()
        if self._room < rows.k:
            return None
        pyramid = rows.pyramid([level] if level else [], [0], 0)
        maxima_bytes = aligned(level.length * rows.key_bytes) if level else 0
        return Plan(rows.device, [self._launch(pyramid, maxima_bytes=maxima_bytes)])

    def after_maxima(self) -> Plan | None:
        rows, table = self._rows, self._table
        input_bytes = rows.count * rows.length * rows.key_bytes
        if rows.resizable:  # the least of its size class
            input_bytes = input_bytes * 4 // 5
        allowance = slot_allowance(input_bytes) // rows.count
        lower_bytes = allowance * 4 // 5 - 4 * ALIGNMENT
        if self._room < rows.k or not (lower := self._level_over(self._reach, lower_bytes)):
            return None
        most_parts = power_below(min(rows.device.multiprocessors // rows.count, table.parts))
        if lower.length > table.top_keys:
            lower = self._level_over(self._reach, lower_bytes, most_parts) or lower
        levels, left = [lower], allowance - lower.length * rows.key_bytes - 3 * ALIGNMENT
        if lower.length > 2 * table.top_keys and (upper := self._level_over(lower.length, left)):
            levels.append(upper)

        offsets = [ALIGNMENT]  # after the tally
        for level in levels:
            offsets.append(offsets[-1] + aligned(level.length * rows.key_bytes))
        read_again = rows.k * lower.group * rows.key_bytes
        list_bytes = self._room * self._entry_bytes
        most_parts = min(most_parts, (allowance - offsets[-1]) // list_bytes)
        parts = power_below(min(read_again // table.part_bytes, most_parts))
        parts = parts if read_again >= table.share_bytes else 1
        pitch = offsets[-1] + (parts > 1) * parts * list_bytes
        pyramid, below = rows.pyramid(levels, offsets, pitch), (self._reach, levels[0].length)
        first, *others = (
            *(rows.maxima(pyramid, i + 1, below[i], rows.dense, True) for i in range(len(levels))),
            self._launch(pyramid, parts=parts, list_offset=offsets[-1]),
        )
        others = [replace(launch, early=rows.device.tuning.early_launches) for launch in others]
        return Plan(rows.device, [first, *others], 0, rows.count * pitch)

    def _threads(self, blocks: int) -> int:
        rows, table = self._rows, self._table
        row_bytes = rows.length * rows.key_bytes
        for_row = min(ceil_div(row_bytes, table.thread_bytes), table.threads)
        idle = power_below(table.resident * rows.device.multiprocessors // blocks)
        for_speed = max(min(idle, row_bytes // (2 * VECTOR_BYTES)), rows.k // 4)
        alone = blocks <= rows.device.multiprocessors
        most = _MOST_THREADS if rows.k > (table.wide_k if alone else SMALL_K) else table.few_threads
        return power_above(max(for_row, min(for_speed, most), WARP))

    def _launch(
        self, pyramid: list[int], maxima_bytes: int = 0, parts: int = 1, list_offset: int = 0
    ) -> Launch:
        rows, table, room = self._rows, self._table, self._room
        threads = self._threads(rows.count * parts)
        bins = min(table.bins * threads, _MOST_BINS)
        params: Params = {
            "pyramid": pyramid,
            "enough": min(rows.k + rows.k // 8 + 8, room),
            "room": room,
            "part_bits": parts.bit_length() - 1,
            "list": list_offset,
            "crowd": min(table.crowd, _LEAST_CROWD + rows.k // 12),
        }
        shared = 4 * bins + ALIGNMENT + room * (self._entry_bytes + _CHOSEN_BYTES) + maxima_bytes
        traits = {
            "BLOCKS": max(table.resident // max(threads, 2 * WARP), 1),
            "OWN_MAXIMA": not list_offset,
            "BIN_BITS": bins.bit_length() - 1,
            "UNROLL": table.unroll,
            "BATCH": table.batch,
            "DENSE": rows.dense,
        }
        return rows.launch("top_k_rows", parts * threads, threads, params, shared, **traits)
