"""Tile sizes and the like, for each architecture."""

from dataclasses import dataclass, replace

MIB = 2**20


@dataclass(frozen=True)
class Tuning:
    tree_bits: int = 5  # log2 of a look-back node's children

    scan_threads: int = 256
    scan_blocks: int = 5  # on a multiprocessor, which sets the register limit
    scan_wide_threads: int = 128  # for more than two interleaved columns
    scan_columns: int = 23  # the most that are scanned as interleaved
    scan_byte_columns: int = 31  # the same for elements of one byte
    scan_widened_bytes: int = 48  # and the most bytes of their sums, where a large array is widened
    scan_tile_bytes: int = 44 * 1024
    scan_wide_tile_bytes: int = 72 * 1024  # for more than eight interleaved columns
    scan_small_tiles: int = 2  # a multiprocessor, below which tiles shrink
    scan_lone_bytes: int = 40 * 1024  # up to which one block scans the whole array
    scan_prefetch_bytes: int = 3 * MIB

    column_threads: int = 128
    column_blocks: int = 4  # as `scan_blocks`
    column_bytes: int = 256  # of input in a thread
    column_scalar_threads: int = 256  # the same three, where no vector fits the rows
    column_scalar_blocks: int = 3
    column_scalar_bytes: int = 128
    column_loads: int = 32  # in a thread, at most
    column_strip_bytes: int = 128
    column_tree_bits: int = 4
    column_walk_waves: int = 3  # of strips, from which blocks walk instead of looking back

    ring_length: int = 1000  # columns shorter than this do not take rings
    ring_width: int = 8192  # if there are more of them than this, unless of bytes
    ring_narrow_least: int = 10  # but those of 1- or 2-byte elements do, from this length
    ring_narrow_most: int = 128  # to this
    ring_least_bytes: int = 64 * MIB  # of an array that they scan although wide loads suit it
    ring_threads: int = 256
    ring_tile_bytes: int = 72 * 1024
    ring_tall_tile_bytes: int = 110 * 1024  # where the scratch allowance needs it
    ring_narrow_threads: int = 128  # the same two, for rows that fill half a warp at most
    ring_narrow_tile_bytes: int = 54 * 1024
    ring_held: int = 4  # more rows of a thread, in registers; a multiple of 4
    ring_prefetch_bytes: int = 2 * MIB
    ring_tree_bits: int = 4

    strip_length: int = 32  # the shortest columns that take strips, or otherwise rings
    strip_threads: int = 512
    strip_tile_bytes: int = 108 * 1024
    strip_narrow_threads: int = 384  # the same two, for rows that make one strip
    strip_narrow_tile_bytes: int = 70 * 1024
    strip_bytes: int = 512
    strip_tree_bits: int = 3

    reduce_threads: int = 256
    reduce_blocks: int = 4
    reduce_bytes: int = 64  # of each input in flight in a thread
    reduce_loads: int = 16  # likewise, at most
    reduce_rounds: int = 2  # of loads a lane should have before a line takes more lanes
    reduce_piece_bytes: int = 64  # of a line that its lanes should read at once
    reduce_strip_bytes: int = 512
    reduce_block_bytes: int = 192 * 1024  # a block's share, when lines are split
    reduce_fill: int = 40  # blocks a multiprocessor, at most, when lines are split
    reduce_few_bytes: int = 8 * MIB  # of an input, up to which a lane should have one round
    reduce_shifted_width: int = 5  # the fewest unaligned columns that get wide loads
    reduce_shifted_length: int = 32  # and the fewest rows
    reduce_shifted_bytes: int = 8 * MIB  # and the smallest input
    reduce_long_width: int = 100  # the fewest columns of bytes that get loads twice as long
    reduce_long_length: int = 256  # and the fewest rows
    reduce_fan_in: int = 8  # partial sums a lane adds at each level

    slab_bytes: int = 1023  # the largest slab that goes through shared memory
    slab_narrow_bytes: int = 44 * 1024  # the same for several lines of 1- or 2-byte elements
    slab_least_bytes: int = 8 * MIB  # of an array, for such slabs to fill the GPU
    slab_narrow_length: int = 128  # from which such lines take shifted loads instead
    slab_unrolled_bytes: int = 16  # of a row, up to which it is unrolled; at least 12
    slab_threads: int = 128
    slab_tile_bytes: int = 26 * 1024
    slab_scan_length: int = 256  # the longest such lines that are scanned there

    cast_threads: int = 128
    cast_unroll: int = 2

    run_tree_bits: int = 6
    run_tile_bytes: int = 98 * 1024
    run_words: int = 13  # 16-byte words a thread; odd
    run_list: int = 512  # heads that a warp lists at once
    run_many: int = 240  # heads in a warp's part above which it tests every bit of their masks
    run_unroll: int = 4  # runs that a lane writes at a time

    sort_threads: int = 384  # of a pass over long segments
    sort_blocks: int = 2
    sort_tile_bytes: int = 96 * 1024
    sort_registers: int = 35  # for a thread's keys and digits
    sort_flat_threads: int = 768  # the same four, for one large array
    sort_flat_blocks: int = 1
    sort_flat_tile_bytes: int = 192 * 1024
    sort_flat_registers: int = 43
    sort_third_count: int = 2**22  # pairs from which a third buffer may spare a copy
    sort_mid_share: int = 8192  # pairs a multiprocessor, up to which tiles are small
    sort_mid_threads: int = 512
    sort_mid_items: int = 4  # at least
    sort_run_tile: int = 4096  # from which a tile is written run by run
    sort_few_segments: int = 3  # a multiprocessor, up to which each gets a block
    sort_look_back: int = 8  # tiles read at once
    sort_histogram_bytes: int = 128 * 1024
    sort_tie_group: int = 12  # the mean group that the top digits of 64-bit keys may leave
    sort_local_items: int = 16  # pairs in a thread, for segments that one block sorts
    sort_local_ties: int = 8  # on either side of a key, that their top digits may leave
    sort_local_registers: int = 32  # that such a thread needs besides
    sort_tiny_length: int = 96  # the longest segment sorted by counting
    sort_tiny_slots: int = 384  # that a warp stages at once
    early_launches: int = 1  # a kernel's blocks may start before the previous kernel ends
    shared_bytes: int = 227 * 1024  # that a block may have


HOPPER = Tuning()
# Not measured: Hopper's, with tiles that leave several blocks room in a smaller shared memory.
PORTABLE = replace(
    HOPPER,
    scan_tile_bytes=21 * 1024,
    scan_blocks=3,
    scan_columns=15,
    scan_byte_columns=15,
    scan_wide_tile_bytes=21 * 1024,
    ring_tile_bytes=30 * 1024,
    ring_tall_tile_bytes=60 * 1024,
    ring_narrow_tile_bytes=20 * 1024,
    strip_tile_bytes=56 * 1024,
    strip_narrow_tile_bytes=30 * 1024,
    slab_narrow_bytes=12 * 1024,
    slab_tile_bytes=16 * 1024,
    run_tile_bytes=20 * 1024,
    run_words=5,
    sort_flat_threads=384,
    sort_flat_blocks=2,
    column_loads=16,
    sort_tile_bytes=36 * 1024,
    sort_flat_tile_bytes=36 * 1024,
    sort_histogram_bytes=32 * 1024,
    early_launches=0,
    shared_bytes=64 * 1024,
)


def tuning_for(architecture: int) -> Tuning:
    return HOPPER if architecture // 10 in (9, 10) else PORTABLE
