// From elements that a warp's lanes have marked to a list of their positions, in order. With that
// list, neighbouring threads can write neighbouring results.
#pragma once
#include "warp/scan.cuh"

// Each lane has a bit for each of its ITEMS elements, which follow those of the lane before it.
// All lanes must call these. `part` counts the stretches of 32 * ITEMS before the warp's.
template <int ITEMS> struct Marks {
  typedef Choose<(ITEMS > 32), u64, u32> Mask;

  Mask bits;
  int end, count;  // of the marks up to this lane's last, and of all

  DEVICE void tally() {
    end = warp_inclusive_scan(__popcll(bits), lane_index());
    count = __shfl_sync(ALL_LANES, end, 31);
  }

  // Takes a step for each mark of the lane that has most.
  DEVICE void list_few(int part, u16* list) const {
    const int start = (part * 32 + lane_index()) * ITEMS;
    u16* to = list + end;
#pragma unroll
    for (int low = (ITEMS - 1) / 32 * 32; low >= 0; low -= 32) {
      for (u32 mask = bits >> low; mask;) {
        const int bit = 31 - __clz(mask);
        *--to = start + low + bit;
        mask ^= 1u << bit;
      }
    }
  }

  // Tests every bit, with four lanes to a mask and so a quarter of the warp's elements at a time.
  // `room(count)` must say where the next `count` positions go.
  template <class Room> DEVICE void list_many(int part, Room room) const {
    constexpr int BITS = (ITEMS + 3) / 4;
    const int low = lane_index() % 4 * BITS;
#pragma unroll 1
    for (int lanes = 0, done = 0; lanes < 32; lanes += 8) {
      const int source = lanes + lane_index() / 4, start = (part * 32 + source) * ITEMS + low;
      const int quarter = __shfl_sync(ALL_LANES, end, lanes + 7) - done;
      const Mask rest = __shfl_sync(ALL_LANES, bits, source) >> low;
      const int rank = __shfl_sync(ALL_LANES, end, source) - __popcll(rest) - done;
      u16* to = room(quarter) + rank;
#pragma unroll
      for (int bit = 0; bit < BITS; ++bit)
        if ((u32)rest >> bit & 1) *to++ = start + bit;
      done += quarter;
    }
  }
};
