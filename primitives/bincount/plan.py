"""Chooses and shapes the counting kernels."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..runtime.counts import Count
from ..runtime.device import Device, Kernel, Launch, Params
from ..runtime.indexing import axes_of, in_memory_order, index_map, vector_elements
from ..runtime.launch import Plan
from ..runtime.layout import VECTOR_BYTES, Layout, layout_of
from ..runtime.shapes import WARP, ceil_div, power_below

_COUNTER_BYTES, _SLOT_BYTES = 4, 8
_RESERVED_BYTES = 1024  # of shared memory, for each block
_CLEAR_THREADS = 512


def plan_bincount(device: Device, values: Layout, out: Layout, limit: Count) -> Plan:
    planner = _Planner(device, values, out, limit)
    planners = {"bincount_shared": planner.in_shared, "bincount_global": planner.in_global}
    return device.tuning.choose(
        planners, ["bincount_shared" if planner.suits_shared() else "bincount_global"]
    )


def plan_dense(device: Device, limit: Count, dtype: np.dtype, out: Layout) -> Plan:
    return plan_bincount(device, layout_of(device, dtype, (limit.most,)), out, limit)


class _Planner:
    def __init__(self, device: Device, values: Layout, out: Layout, limit: Count) -> None:
        self._device, self._table = device, device.tuning["bincount"]
        self._values, self._out, self._bins = values, out, out.size
        self._size, self._count_is = limit
        walk = axes_of(values)
        if self._size == values.size and not self._count_is:  # then any order will do
            walk = in_memory_order(walk)
        self._in_map, self._out_map = index_map(walk), index_map(axes_of(out))
        self._room = (device.tuning.shared_bytes - _RESERVED_BYTES) // VECTOR_BYTES * VECTOR_BYTES
        self._slices = max(ceil_div(out.size, self._room // _COUNTER_BYTES - 1), 1)

    def suits_shared(self) -> bool:
        """Each slice reads every value, and each block has its whole slice to clear and add."""
        table = self._table
        enough = self._size >= table.values_a_bin * self._bins
        return self._slices <= table.most_slices and (self._bins <= table.few_bins or enough)

    def in_shared(self) -> Plan:
        table, slices = self._table, self._slices
        width = ceil_div(self._bins, slices)
        resident = min(table.blocks, self._room // (width * _COUNTER_BYTES + _RESERVED_BYTES)) or 1
        most = max(resident * self._device.multiprocessors // slices, 1)
        teams = max(min(ceil_div(self._size, table.least_share), most), 1)
        counters = min(table.counters, self._size // teams // table.values_a_counter)
        copies = min(power_below(counters // max(width, 1)), WARP)
        shared = ceil_div((width + 1) * copies * _COUNTER_BYTES, VECTOR_BYTES) * VECTOR_BYTES
        shape = teams * slices, shared, (slices, width, copies.bit_length() - 1)
        launch = self._launch("bincount_shared", table, *shape)
        return Plan(self._device, [launch]) if teams == 1 else self._after_clearing(launch)

    def in_global(self) -> Plan:
        table = self._device.tuning["bincount_global"]
        most = table.blocks * self._device.multiprocessors
        blocks = max(min(ceil_div(self._size, table.least_share), most), 1)
        shape = blocks, _SLOT_BYTES << table.slot_bits, (0, 0, 0)
        return self._after_clearing(
            self._launch(
                "bincount_global",
                table,
                *shape,
                SLOT_BITS=table.slot_bits,
            )
        )

    def _out_traits(self) -> dict[str, Any]:
        return {"Out": np.dtype(f"u{self._out.dtype.itemsize}"), "OUT_RANK": self._out_map.rank}

    def _launch(
        self, file: str, table: Any, blocks: int, shared: int, cut: tuple[int, ...], **own: Any
    ) -> Launch:
        dtype, rank = self._values.dtype, self._in_map.rank
        width = 1 if rank else vector_elements(dtype.itemsize)
        kernel = Kernel.of(
            file,
            In=dtype,
            THREADS=table.threads,
            BLOCKS=1 if rank or self._out_map.rank else table.blocks,  # maps take registers
            V=width,
            UNROLL=min(table.unroll, 32 // width),
            IN_RANK=rank,
            COUNT=self._count_is,
            **self._out_traits(),
            **own,
        )
        params: Params = {"size": self._size, "bins": self._bins}
        params |= dict(zip(("slices", "width", "copy_bits"), cut, strict=True))
        params |= {"in": self._in_map.words, "out": self._out_map.words}
        return Launch(kernel, blocks, table.threads, params, shared)

    def _after_clearing(self, launch: Launch) -> Plan:
        kernel = Kernel.of("bincount_clear", THREADS=_CLEAR_THREADS, **self._out_traits())
        blocks = min(ceil_div(self._bins, 4 * _CLEAR_THREADS), 2 * self._device.multiprocessors)
        params: Params = {"bins": self._bins, "out": self._out_map.words}
        clear = Launch(kernel, max(blocks, 1), _CLEAR_THREADS, params)
        return Plan(
            self._device, [clear, replace(launch, early=self._device.tuning.early_launches)]
        )
