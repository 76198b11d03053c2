// What the sort kernels share: their parameters, and the lists in scratch memory through which
// they hand segments on without the host. scratch.py lays this memory out.
//
// Traits: FLAT (one segment, the whole array), TILE (pairs in a tile of sort_pass.cu), COUNT, and
// COUNT_PLACE (in `Call::array`).
#pragma once
#include "core/count.cuh"
#include "sort/keys.cuh"
#include "warp/scan.cuh"

constexpr int LOCAL_CLASSES = 3;  // of segments that one warp or block sorts

// Starts as zero. A flat sort's is at the start of the scratch.
struct Control {
  u64 varying;   // the bits in which some long segment's keys differ; only their digits get a pass
  u64 tie_bits;  // if not zero, the passes cover these bits only and sort_ties.cu follows
  u64 long_segments;  // their number above 40 bits of their tiles'
  u32 tiles;
  u32 listed[LOCAL_CLASSES];
  u32 next_tile[8], done[8];  // of each pass
  u32 route;                  // see sort/groups.cuh
  u32 checked, unordered, refused;  // see sort_overlap.cu
  u32 drawn;                        // segments, by the blocks of sort_local.cu that draw them
};

struct alignas(8) Segment { u32 start, length; };
struct alignas(16) LongSegment { u32 start, length; u64 first_tile; };
struct alignas(16) Tile { u32 first, count, segment, is_first; };

struct List { i64 offset, longest; };

// Addresses are byte offsets into the scratch.
struct Params {
  KeyOrder order;
  i64 count;
  i64 spare_in_scratch, spare_keys, spare_values;  // or else offsets into the arrays themselves
  i64 third_keys, third_values;                    // or 0
  i64 control;
  i64 histograms;  // [segment][digit place][RADIX], zero at first
  i64 status[2];   // [tile][RADIX], used by turns; the first is zero at first
  i64 tiles;
  List local[LOCAL_CLASSES];
  i64 long_ones;
  i64 marks;  // of sort_overlap.cu
  i64 step;   // each kernel says what it means by this
  i64 group;  // the most pairs that a block of sort_groups.cu holds
  i64 cells;  // of sort/cells.cuh
};

template <class T> DEVICE T* in_scratch(const Call& call, i64 offset) {
  return (T*)(call.scratch + offset);
}

DEVICE i64 pair_count(const Call& call, const Params& p) {
  return count_of(call, COUNT_PLACE, p.count);
}

struct Pairs { Key* keys; Value* values; };

enum { HOME, SPARE, THIRD };

DEVICE Pairs buffer(const Call& call, const Params& p, int which) {
  if (which == THIRD)
    return {in_scratch<Key>(call, p.third_keys), in_scratch<Value>(call, p.third_values)};
  const bool spare = which == SPARE;
  // The caller's room follows the pairs, wherever a count at launch ends them.
  if (COUNT == COUNT_AT_LAUNCH && spare && !p.spare_in_scratch)
    return {(Key*)call.array[0] + pair_count(call, p), (Value*)call.array[1] + pair_count(call, p)};
  char* keys = spare && p.spare_in_scratch ? call.scratch : (char*)call.array[0];
  char* values = spare && p.spare_in_scratch ? call.scratch : (char*)call.array[1];
  return {(Key*)(keys + (spare ? p.spare_keys : 0)),
          (Value*)(values + (spare ? p.spare_values : 0))};
}

DEVICE u32 tiles_in(u32 length) { return (length + (TILE - 1)) / TILE; }

DEVICE void list_long_segment(const Call& call, const Params& p, Segment segment) {
  u64* listed = &in_scratch<Control>(call, p.control)->long_segments;
  const u64 before = atomicAdd(listed, 1ull << 40 | tiles_in(segment.length));
  in_scratch<LongSegment>(call, p.long_ones)[before >> 40] = {segment.start, segment.length,
                                                              before & ((1ull << 40) - 1)};
}

// Puts each lane's segment, unless it is empty, on the list for its length. All lanes must call it.
DEVICE void list_segments(const Call& call, const Params& p, Segment segment) {
  if (!__any_sync(ALL_LANES, segment.length)) return;
  Control* control = in_scratch<Control>(call, p.control);
#pragma unroll
  for (int size = 0; size < LOCAL_CLASSES; ++size) {
    const bool fits = segment.length && segment.length <= p.local[size].longest;
    const u32 fitting = __ballot_sync(ALL_LANES, fits);
    if (!fitting) continue;
    u32 index = lane_index() ? 0 : atomicAdd(&control->listed[size], __popc(fitting));
    index = __shfl_sync(ALL_LANES, index, 0) + __popc(fitting & lanes_before());
    if (!fits) continue;
    in_scratch<Segment>(call, p.local[size].offset)[index] = segment;
    segment.length = 0;
  }
  if (segment.length) list_long_segment(call, p, segment);
}
