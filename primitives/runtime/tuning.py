"""Tile sizes and the like, for each architecture."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Tuning:
    pause_ns: int = 0  # between two looks at a slot that is not ready
    tree_bits: int = 5  # log2 of a look-back node's children

    scan_threads: int = 128
    scan_tile_bytes: int = 36 * 1024
    scan_small_tiles: int = 2  # a multiprocessor, below which tiles shrink

    column_threads: int = 256
    column_blocks: int = 3  # on a multiprocessor, which sets the register limit
    column_bytes: int = 128  # of input in a thread
    column_strip_bytes: int = 128
    column_tree_bits: int = 3
    column_walk_waves: int = 3  # of strips, from which blocks walk instead of looking back

    reduce_threads: int = 256
    reduce_blocks: int = 4
    reduce_bytes: int = 64  # of each input in flight in a thread
    reduce_rounds: int = 2  # of loads a lane should have before a line takes more lanes
    reduce_strip_bytes: int = 512
    reduce_fill: int = 16  # blocks a multiprocessor, up to which lines are split
    reduce_fan_in: int = 8  # partial sums a lane adds at each level

    cast_threads: int = 256
    cast_unroll: int = 4

    run_threads: int = 256
    run_words: int = 7  # 16-byte words a thread; odd


HOPPER = Tuning()
# Not measured: Hopper's, with tiles that leave several blocks room in a smaller shared memory.
PORTABLE = replace(HOPPER, scan_tile_bytes=20 * 1024, run_words=3)


def tuning_for(architecture: int) -> Tuning:
    return HOPPER if architecture // 10 in (9, 10) else PORTABLE
