// Checks every offset, and finds where the tiles begin. It runs before anything is written, so bad
// offsets leave the output as it was.
//
// Traits: those of cuts.cuh and offsets.cuh.
#include "core/ptx.cuh"
#include "segmented/cuts.cuh"
#include "segmented/offsets.cuh"

struct Params {
  i64 size, segments;
  u64 greatest;
  i64 share;  // segments of a block
  i64 tiles;
  Divisor tile_items;
  IndexMap<OFFSETS_RANK> offsets;
};

// The offsets from a block's first segment's start to its last one's end.
struct Share : Offsets {
  DEVICE i64 place(int i) const { return place_of(first + i, (*this)[i]); }

  // The first from `low` on whose place is at least `wanted`, or else `last + 1`.
  DEVICE int search(int low, i64 wanted) const {
    // It tries `low` first, since a long segment holds many tiles.
    for (int high = last + 1, middle = low; low < high; middle = (low + high) / 2) {
      if (place(middle) < wanted) low = middle + 1;
      else high = middle;
    }
    return low;
  }
};

extern "C" __global__ void __launch_bounds__(THREADS) lookback_segment_cuts(Call call, Params p) {
  let_next_kernel_start();
  const i64 first = blockIdx.x * p.share;
  const int segments = lesser(p.share, p.segments - first);
  const Share share{{(const Offset*)call.array[1], p.offsets, first, segments, p.greatest}};
  if (share.has_fault([](int, Offset, Offset) {})) {
    if (threadIdx.x) return;
    call.slots[0] = call.tag << 32;
    return share.report(call, p.size);
  }

  // A block finds the tiles that begin after its first offset, up to and with its last.
  const bool is_last = first + segments == p.segments;
  const i64 begin = first ? p.tile_items.divide(share.place(0)).whole + 1 : 0;
  const i64 end = is_last ? p.tiles : p.tile_items.divide(share.place(share.last)).whole;
  int i = 0;
#pragma unroll 1
  for (i64 tile = begin + threadIdx.x; tile <= end; tile += THREADS) {
    const i64 place = tile * p.tile_items.value;
    i = share.search(i, place);
    const i64 start = share[greater(i - 1, 0)], stop = share[lesser(i, share.last)];
    const i64 element = lesser(greater(place - place_of(first + i, 0), start), stop);
    ((Cut*)call.scratch)[tile] = {first + i, element, start};
  }
}
