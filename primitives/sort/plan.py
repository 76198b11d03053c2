"""The launches of the two sorts. docs/sorts.md explains how they fit together."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..dtypes import INT32
from ..runtime.counts import Count, CountIs
from ..runtime.device import Device, Kernel, Launch
from ..runtime.launch import Plan
from ..runtime.shapes import ceil_div, power_above, power_below
from .key_order import KeyOrder
from .scratch import CELLS_BYTES, NO_SCRATCH, RADIX, SortScratch, Stage

_CLASS_WARPS, _WIDE_CLASS_WARPS = (1, 4, 16), (1, 8, 16)
_LONG_CLASS_WARPS = (8, 16, 32)  # the last is the team of long.cuh
_REGISTERS = 65536
_CELL_REGISTERS = 4  # that cells.cuh takes from a pass. The smaller tile leaves room for its table
_TIE_SMALL, _TIE_THREADS, _TIE_ITEMS = 32, 256, 4
_OVERLAP_STAGES, _OVERLAP_THREADS, _U32 = 4, 512, np.dtype(np.uint32)
# The size of an array over its blocks' capacity, up to which groups.cuh takes 31-bit keys too.
_GROUPED_RATIO = 90 * RADIX
_TOP_DIGITS = 3  # the fewest that sort_choose.cu leaves to the passes


class _PassShape(NamedTuple):
    threads: int
    items: int  # pairs in a thread
    blocks: int  # on a multiprocessor
    one_wave: bool = False


def _bound_traits(starts: np.dtype | None, ends: np.dtype | None) -> dict[str, Any]:
    """Those of bounds.cuh. With no starts, the segments are equal rows."""
    first = INT32 if starts is None else starts
    traits = {"Start": first, "End": first if ends is None else ends}
    return {**traits, "HAS_ENDS": ends is not None, "ROWS": starts is None}


class SortPlanner:
    def __init__(
        self, device: Device, limit: Count, sizes: tuple[int, int], order: KeyOrder, has_room: bool
    ) -> None:
        """`sizes` are a key's and a value's. With `has_room` the arrays hold the spare buffer."""
        (count, self._count_is), (key_bytes, value_bytes) = limit, sizes
        self._device, self._shared_bytes = device, device.tuning.shared_bytes
        self._sort, self._segments = device.tuning["sort"], device.tuning["segments"]
        self._key_bytes, self._value_bytes = key_bytes, value_bytes
        self._order, self._count, self._has_room = order, count, has_room
        self._pair_bytes = key_bytes + value_bytes
        # Narrow keys take a whole register all the same. So does a key's place among the buckets.
        self._held_words = ceil_div(key_bytes, 4) + max(value_bytes // 4, key_bytes >= 4)
        self._class_warps = _CLASS_WARPS
        self._group = 0  # `Params::group`, if sort_groups.cu is launched
        least = self._sort.float_group_count if order.infinity else self._sort.group_count
        self._may_group = key_bytes == order.digits == 4 and count >= least
        self._may_group &= not order.infinity or order.range == 2**32 - 1  # for cells.cuh
        self._cells_bytes = CELLS_BYTES * (self._may_group and bool(order.infinity))
        self._count_place = 2  # after the arrays

    def flat(self) -> Plan:
        """One block sorts an array that fits it. A longer one takes passes."""
        if self._count < 2 or not self._order.range:
            return Plan(self._device, [])
        planners = {"sort_local": self._in_one_block, "sort_pass": self._in_passes}
        return self._device.tuning.choose(planners, ["sort_local", "sort_pass"])

    def rows(self, length: int) -> Plan:
        """Their one length picks the kernel, so short rows need no lists and no scratch."""
        if length == self._count:
            return self.flat()
        if length < 2 or not self._count or not self._order.range:
            return Plan(self._device, [])
        rows = self._count // length
        if length <= self._segments.tiny_length:
            return Plan(self._device, [self._tiny(None, rows, _bound_traits(None, None))])
        if length > self._local_capacity(self._class_warps[-1]):
            self._take_long_segments()
        for warps in self._class_warps:
            if length <= self._local_capacity(warps):
                launch = self._local(None, 0, warps, self._items_for(length, warps), rows, length)
                return Plan(self._device, [launch])
        self._class_warps = _CLASS_WARPS
        return self.segmented(rows, None, None)

    def segmented(self, segments: int, starts: np.dtype | None, ends: np.dtype | None) -> Plan:
        """Few segments each get a block. Many are shared out, and listed by their length."""
        if not segments:
            return Plan(self._device, [])
        if self._count_is:
            self._count_place = 4
        if self._count >= self._segments.wide_mean * segments:
            self._class_warps = _WIDE_CLASS_WARPS
        table = self._segments
        if starts is not None and table.long_mean <= self._count / segments < table.longest_mean:
            self._take_long_segments()
        bounds = self._bounds(self._segments.tiny_length)
        stage = Stage(self._count, self._tile(False), segments, bounds)
        self._lay_out(stage)
        traits = _bound_traits(starts, ends)
        planners = {
            "sort_few": partial(self._few, stage, traits),
            "sort_segments": partial(self._many, stage, traits),
        }
        few = segments <= self._segments.few * self._device.multiprocessors
        return self._device.tuning.choose(planners, ["sort_few" if few else "sort_segments"])

    def _take_long_segments(self) -> None:
        """Gives the largest team the way of long.cuh, if these pairs and this GPU allow it."""
        if self._key_bytes == 4 and self._value_bytes <= 4 and self._segments.long_items:
            self._class_warps = _LONG_CLASS_WARPS

    def _is_long(self, warps: int) -> bool:
        return self._class_warps == _LONG_CLASS_WARPS and warps == _LONG_CLASS_WARPS[-1]

    def _in_one_block(self) -> Plan | None:
        count, warps = self._count, _CLASS_WARPS[-1]
        if count > self._local_capacity(warps):
            return None
        return Plan(self._device, [self._local(None, 0, warps, self._items_for(count, warps), 1)])

    def _items_for(self, length: int, warps: int) -> int:
        return max(min(power_above(ceil_div(length, 32 * warps)), self._local_items(warps)), 2)

    def _in_passes(self) -> Plan:
        count = self._count
        whole = Stage(count, self._tile(True), spreads=bool(self._cells_bytes))
        rest = None
        if self._order.digits >= _TOP_DIGITS + 2:
            rest = Stage(count, self._tile(False), count, self._bounds(_TIE_SMALL))
        scratch = self._lay_out(*filter(None, (whole, rest)))
        if self._order.digits in (3, 4) and count >= self._sort.third_count:
            scratch.offer_third_buffer()
        if self._may_group:
            return self._in_groups(whole)
        if not rest:
            return self._plan(self._long(whole))
        histogram, *passes = self._long(whole)
        choose = self._launch("sort_choose", whole, 1, RADIX, 0, self._sort.tie_group, TILE=1)
        blocks = min(ceil_div(count, _TIE_THREADS * _TIE_ITEMS), 32 * self._device.multiprocessors)
        ties = self._launch("sort_ties", rest, blocks, _TIE_THREADS, ITEMS=_TIE_ITEMS)
        return self._plan([histogram, choose, *passes, ties, *self._listed(rest)])

    def _in_groups(self, stage: Stage) -> Plan:
        """The blocks that sort the groups are as small as will hold them."""
        warps = self._sort.group_warps
        while (
            self._count > _GROUPED_RATIO * self._local_capacity(warps)
            and warps < 32
            and self._local_capacity(2 * warps) > self._local_capacity(warps)
            and self._resident(2 * warps, self._local_items(2 * warps), 1, True)
        ):
            warps *= 2
        items, self._group = self._local_items(warps), self._local_capacity(warps)
        resident = max(self._resident(warps, items, 1, True), 1)
        shape = resident * self._device.multiprocessors, 32 * warps, self._team_bytes(warps, items)
        traits = self._team_traits(warps, items) | {"BLOCKS": resident, "TILE": 1, "TIE_REACH": 0}
        histogram, first, second, *others = self._long(stage)
        groups = self._launch("sort_groups", stage, *shape, **traits)
        launches = [histogram, first, second, groups, *others]
        if stage.spreads:
            sample = self._launch("sort_sample", stage, 1, 1024, TILE=1)
            launches = [sample, self._histogram(stage, of_cells=True), *launches]
        return self._plan(launches)

    def _few(self, stage: Stage, indices: dict[str, Any]) -> Plan:
        warps = self._class_warps[-1]
        team = warps, self._local_items(warps)
        shared, traits = self._team_bytes(*team), self._team_traits(*team) | indices
        traits["BLOCKS"] = 2 if self._held_words <= 2 and not self._is_long(warps) else 1
        shape = stage.segments, 32 * warps, shared, stage.segments * traits["ROWS"]
        first = self._launch("sort_few", stage, *shape, **traits)
        return self._plan([first, *self._long(stage)])

    def _many(self, stage: Stage, indices: dict[str, Any]) -> Plan:
        checks = [self._overlap(stage, indices)] if indices["HAS_ENDS"] else []
        tiny = self._tiny(stage, stage.segments, indices)
        return self._plan([*checks, tiny, *self._listed(stage)])

    def _overlap(self, stage: Stage, indices: dict[str, Any]) -> Launch:
        self._scratch.add_marks(stage)
        work = max(stage.segments, self._count // 256)
        blocks = min(ceil_div(work, 4 * _OVERLAP_THREADS), self._device.multiprocessors)
        shape = _OVERLAP_STAGES * blocks, _OVERLAP_THREADS, 0, stage.segments
        # It never touches a pair, so one build serves every dtype.
        traits = {**indices, "Key": _U32, "Value": _U32, "FLOAT_KEYS": False, "HAS_VALUES": False}
        return self._launch("sort_overlap", stage, *shape, **traits, TILE=1)

    def _tiny(self, stage: Stage | None, segments: int, indices: dict[str, Any]) -> Launch:
        table, processors, warps = self._segments, self._device.multiprocessors, 4
        slot_bytes = max(self._key_bytes, 4) + self._pair_bytes + 1
        shared = warps * (table.tiny_slots * slot_bytes + 32)
        filling = min(ceil_div(segments, warps), 6 * processors)
        blocks = min(max(ceil_div(segments, 32 * warps), filling), 64 * processors)
        traits = {"TINY": table.tiny_length, "SLOTS": table.tiny_slots, **indices}
        return self._launch("sort_segments", stage, blocks, 32 * warps, shared, segments, **traits)

    def _lay_out(self, *stages: Stage) -> SortScratch:
        self._scratch = SortScratch(self._key_bytes, self._value_bytes, self._has_room, *stages)
        return self._scratch

    def _plan(self, launches: list[Launch]) -> Plan:
        cleared = self._scratch.cleared // 16
        blocks = min(ceil_div(cleared, 1024), 4 * self._device.multiprocessors)
        clear = Launch(Kernel.of("sort_clear"), blocks, 256, {"words": cleared})
        rest = [replace(launch, early=self._device.tuning.early_launches) for launch in launches]
        return Plan(self._device, [clear, *rest], 0, self._scratch.size)

    def _launch(
        self,
        file: str,
        stage: Stage | None,
        blocks: int,
        threads: int,
        shared: int = 0,
        step: int = 0,
        **own: Any,
    ) -> Launch:
        """With no `stage`, the kernel needs no scratch. `own` are traits."""
        key, value = (np.dtype(f"u{size or 4}") for size in (self._key_bytes, self._value_bytes))
        traits: dict[str, Any] = {
            "Key": key,
            "Value": value,
            "FLOAT_KEYS": bool(self._order.infinity),
        }
        traits |= {"HAS_VALUES": bool(self._value_bytes), "THREADS": threads}
        traits |= {"FLAT": not (stage and stage.segments), "TILE": stage.tile if stage else 1}
        traits |= {"COUNT": self._count_is, "COUNT_PLACE": self._count_place}
        memory = self._scratch.params[stage] if stage else NO_SCRATCH | {"count": self._count}
        params = {"order": self._order, **memory, "step": step, "group": self._group}
        params["cells"] = self._scratch.cells if stage else 0
        return Launch(Kernel.of(file, **traits | own), blocks, threads, params, shared)

    def _listed(self, stage: Stage) -> list[Launch]:
        """Sorts the segments on the lists. A list that must stay empty gets no launch."""
        launches = [
            self._local(stage, size, warps, self._local_items(warps), most)
            for size, warps in enumerate(self._class_warps)
            if (most := stage.most_longer_than(stage.bounds[size]))
        ]
        return launches + self._long(stage)

    def _long(self, stage: Stage) -> list[Launch]:
        return [self._histogram(stage), *self._passes(stage)] if stage.tiles else []

    def _rank_bytes(self, warps: int) -> int:
        return warps * RADIX * 4 + 64

    def _buckets(self, items: int) -> int:
        """In a thread. Narrow keys take so few passes that they get none."""
        return max(items + 2 + items % 2, self._segments.local_buckets) * (self._key_bytes >= 4)

    def _team_traits(self, warps: int, items: int) -> dict[str, Any]:
        """Those of local.cuh."""
        ties = self._segments.local_ties * (self._key_bytes == 8)
        traits = {"WARPS": warps, "ITEMS": items, "RUN": self._buckets(items), "TIE_REACH": ties}
        if self._is_long(warps):
            late = bool(self._value_bytes)
            return traits | {"LONG": True, "LATE_VALUES": late, "HAS_VALUES": False}
        return traits | {"LONG": False, "LATE_VALUES": False}

    def _team_bytes(self, warps: int, items: int) -> int:
        counters = max(self._rank_bytes(warps), 32 * warps * self._buckets(items) * 4 + 16)
        staged_bytes = self._key_bytes if self._is_long(warps) else self._pair_bytes
        return counters + 32 * warps * items * staged_bytes

    def _resident(self, warps: int, items: int, teams: int, groups: bool = False) -> int:
        """How many blocks of so many teams fit a multiprocessor."""
        held = max(items, self._buckets(items) - 2) * self._held_words
        registers = held + self._segments.local_registers
        as_integers = groups or not self._order.infinity
        plain = self._key_bytes == 4 and self._value_bytes <= 4 and as_integers
        registers += 0 if plain else 8
        by_registers = _REGISTERS // (32 * warps * registers)
        return min(by_registers, self._shared_bytes // self._team_bytes(warps, items)) // teams

    def _local_items(self, warps: int) -> int:
        items = self._segments.long_items if self._is_long(warps) else self._segments.local_items
        while items and self._team_bytes(warps, items) + 1024 > self._shared_bytes:
            items -= 1
        return items

    def _local_capacity(self, warps: int) -> int:
        return 32 * warps * self._local_items(warps)

    def _bounds(self, unlisted: int) -> tuple[int, ...]:
        return (unlisted, *map(self._local_capacity, self._class_warps))

    def _local(
        self, stage: Stage | None, size: int, warps: int, items: int, most: int, row: int = 0
    ) -> Launch:
        """For the list of class `size`, or else the whole array or `most` rows of `row` pairs."""
        threads = max(32 * warps, 128)
        groups = threads // (32 * warps)
        shared = groups * self._team_bytes(warps, items)
        resident = max(self._resident(warps, items, groups), 1)
        blocks = min(ceil_div(most, groups), resident * self._device.multiprocessors)
        traits = {"BLOCKS": resident, "CLASS": size, **self._team_traits(warps, items)}
        traits |= {"ROWS": bool(row), "TILE": 1}
        launch = self._launch("sort_local", stage, blocks, threads, shared, **traits)
        return (
            replace(launch, params=launch.params | {"count": row, "step": most}) if row else launch
        )

    def _most_items(self, threads: int, tile_bytes: int, registers: int) -> int:
        """A thread holds its keys in registers, and their digits four to a register."""
        quarters = max(self._key_bytes, 4) + 1
        return min(tile_bytes // (threads * self._pair_bytes), 4 * registers // quarters)

    def _pass_shape(self, flat: bool) -> _PassShape:
        table = self._sort
        share = ceil_div(self._count, self._device.multiprocessors)
        if not flat:
            threads = table.threads
            items = self._most_items(threads, table.tile_bytes, table.registers)
            return _PassShape(threads, items, table.blocks)
        threads = table.flat_threads
        items = self._most_items(threads, table.flat_tile_bytes, table.flat_registers)
        if share > min(threads * items, table.mid_share):
            return self._large_shape(items, share)
        # One wave of tiles, as small as they can be: the time is all latency.
        threads = table.mid_threads
        beside = self._rank_bytes(threads // 32) + self._cells_bytes + 3072
        room = (self._shared_bytes - beside) // self._pair_bytes
        wanted = max(power_above(ceil_div(share, threads)), table.mid_items)
        items = min(wanted, 8192 // threads, power_below(room // threads))
        return _PassShape(threads, items, 1, one_wave=True)

    def _large_shape(self, items: int, share: int) -> _PassShape:
        """Larger tiles write longer runs, but the last wave of them should be nearly full."""
        threads, blocks = self._sort.flat_threads, self._sort.flat_blocks
        registers = self._sort.flat_registers - _CELL_REGISTERS * bool(self._cells_bytes)
        most = self._most_items(threads, self._sort.flat_tile_bytes, registers)
        if self._count_is == CountIs.AT_LAUNCH:  # the last wave is not known
            return _PassShape(threads, most, blocks)
        choices = (min(n, most) for n in (items, items * 7 // 8, items * 3 // 4, items // 2))
        best = min(choices, key=lambda n: ceil_div(share, threads * blocks * n) * (n + items / 4))
        return _PassShape(threads, best, blocks)

    def _tile(self, flat: bool) -> int:
        shape = self._pass_shape(flat)
        return shape.threads * shape.items

    def _histogram(self, stage: Stage, of_cells: bool = False) -> Launch:
        bins_bytes, processors = self._key_bytes * RADIX * 4, self._device.multiprocessors
        copies, threads, share = 1, 512, 0
        if stage.segments:
            blocks = min(stage.tiles, 4 * processors)
        else:
            threads = 1024
            if self._count >= 32768 * processors:
                copies = min(self._sort.histogram_bytes // bins_bytes, 32)
            share = max(ceil_div(self._count, 16 * processors) * 16, 2048)
            blocks = ceil_div(self._count, share)
        traits = {"COPIES": copies, "TILE": stage.tile if stage.segments else 1}
        traits |= {"MAY_GROUP": bool(self._group), "OF_CELLS": of_cells}
        shared = copies * 3 * RADIX * 4 + CELLS_BYTES if of_cells else copies * bins_bytes
        shape = blocks, threads, shared, share
        return self._launch("sort_histogram", stage, *shape, **traits)

    def _passes(self, stage: Stage) -> list[Launch]:
        threads, _, resident, one_wave = self._pass_shape(not stage.segments)
        blocks = min(stage.tiles, (resident + one_wave) * self._device.multiprocessors)
        shared = self._rank_bytes(threads // 32) + RADIX * 8 + stage.tile * self._pair_bytes
        shared += stage.spreads * CELLS_BYTES
        traits = {
            "BLOCKS": resident,
            "MAY_GROUP": bool(self._group),
            "BY_RUNS": bool(stage.segments) or stage.spreads or stage.tile >= self._sort.run_tile,
            "LOOK_BACK": self._sort.look_back * (1 + one_wave),
        }
        # An odd number of passes needs one more launch to bring the pairs home.
        steps = 1 if stage.segments else self._order.digits + self._order.digits % 2
        return [
            self._launch("sort_pass", stage, blocks, threads, shared, step, **traits)
            for step in range(steps)
        ]
