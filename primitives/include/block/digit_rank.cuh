// A stable counting sort of one 8-bit digit, by one warp or by a whole block of WARPS warps.
//
// Each warp owns a consecutive run of the items and takes it 32 at a time, twice: to `count` and,
// once the counts have become offsets, to `place`.
#pragma once
#include "core/vector.cuh"
#include "warp/scan.cuh"

template <int WARPS> DEVICE void sync_group() {
  if constexpr (WARPS == 1) __syncwarp();
  else __syncthreads();
}

template <int WARPS> struct alignas(16) DigitRank {
  // The first OWNERS threads own OWNED neighbouring digits each.
  static constexpr int OWNERS = WARPS < 8 ? 32 * WARPS : 256, OWNED = 256 / OWNERS;

  u32 counter[WARPS][256];
  u32 warp_sum[8];

  static DEVICE int warp() { return WARPS == 1 ? 0 : threadIdx.x / 32; }
  static DEVICE int thread() { return WARPS == 1 ? lane_index() : threadIdx.x; }

  static DEVICE void add(Vector<u32, OWNED>& sums, const Vector<u32, OWNED>& counts) {
#pragma unroll
    for (int d = 0; d < OWNED; ++d) sums.word[d] += counts.word[d];
  }

  DEVICE void clear() {
    store_vector(counter[warp()] + 4 * lane_index(), Vector<u32, 4>{});
    store_vector(counter[warp()] + 4 * lane_index() + 128, Vector<u32, 4>{});
    __syncwarp();
  }

  DEVICE void count(u32 digit) { atomicAdd(&counter[warp()][digit], 1); }

  // The sum of `value` over the owners before this one. All threads must call it.
  DEVICE u32 sum_before(u32 value) {
    u32 before = 0;
    if (thread() < OWNERS) {
      before = warp_inclusive_scan(value, lane_index()) - value;
      if (WARPS > 1 && lane_index() == 31) warp_sum[warp()] = before + value;
    }
    if constexpr (WARPS > 1) {
      __syncthreads();
#pragma unroll
      for (int other = 0; other < OWNERS / 32 - 1; ++other)
        before += other < warp() ? warp_sum[other] : 0;
    }
    return before;
  }

  // Turns the counts into offsets, and returns that of an owner's first digit. As early as it can,
  // it calls `counted` in each owner with the number of items that have its digits.
  template <class Counted> DEVICE u32 make_offsets(Counted counted) {
    sync_group<WARPS>();
    Vector<u32, OWNED> next{};  // each digit's total, then its offset for the next warp
    u32 total = 0;
    if (thread() < OWNERS) {
#pragma unroll 8
      for (int w = 0; w < WARPS; ++w) add(next, load_vector<OWNED>(counter[w] + thread() * OWNED));
#pragma unroll
      for (int d = 0; d < OWNED; ++d) total += next.word[d];
      counted(total);
    }
    const u32 start = sum_before(total);
    if (thread() < OWNERS) {
      u32 end = start + total;
#pragma unroll
      for (int d = OWNED - 1; d >= 0; --d) next.word[d] = end -= next.word[d];
#pragma unroll 8
      for (int w = 0; w < WARPS; ++w) {
        const Vector<u32, OWNED> counts = load_vector<OWNED>(counter[w] + thread() * OWNED);
        store_vector(counter[w] + thread() * OWNED, next);
        add(next, counts);
      }
    }
    sync_group<WARPS>();
    return start;
  }

  // Where this lane's item goes, whose digit is one byte of `digits`. All lanes must call it.
  DEVICE u32 place(u32 digits, int byte = 0) {
    const u32 same = lanes_with_same_byte(digits, byte);
    u32& next = counter[warp()][__byte_perm(digits, 0, 0x4440 + byte)];
    const u32 position = next + __popc(same & lanes_before());
    __syncwarp();
    if (same >> lane_index() == 1) next = position + 1;
    __syncwarp();
    return position;
  }
};
