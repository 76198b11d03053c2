// Copies `count` elements of a strided view, from position `first` on, to shared memory.
#pragma once
#include "core/index.cuh"
#include "core/ptx.cuh"

// Moves through a view by a fixed number of positions at a time, with no division. It may go
// 2^30 positions in all.
template <int RANK> struct Odometer {
  static constexpr int WHEELS = RANK > 1 ? RANK - 1 : 1;
  i64 offset, leap;
  int left[WHEELS], step[WHEELS], size[WHEELS];  // `left` counts down to an axis's end
  i64 carry[WHEELS];                             // and this is added there

  DEVICE Odometer(const IndexMap<RANK>& map, i64 position, i64 pace)
      : offset(map(position)), leap(map(pace)) {
    constexpr i64 FAR = 1 << 30;
#pragma unroll
    for (int i = 0; i < RANK - 1; ++i) {
      const auto& axis = map.axis[i];
      const Quotient at = axis.size.divide(position), by = axis.size.divide(pace);
      left[i] = lesser(axis.size.value - at.rest, FAR);
      step[i] = by.rest;
      size[i] = lesser(axis.size.value, FAR);
      carry[i] = map.axis[i + 1].stride - axis.size.value * axis.stride;
      position = at.whole;
      pace = by.whole;
    }
  }

  DEVICE void advance() {
    offset += leap;
    bool wraps = false;
#pragma unroll
    for (int i = 0; i < RANK - 1; ++i) {
      left[i] -= step[i] + wraps;
      wraps = left[i] <= 0;
      if (wraps) left[i] += size[i], offset += carry[i];
    }
  }
};

// Ends in a barrier.
template <int THREADS, class T, int RANK>
DEVICE void gather_tile(T* tile, const T* array, const IndexMap<RANK>& map, i64 first, int count) {
  typedef Unsigned<sizeof(T)> Bits;
  const Bits* from = (const Bits*)array;
  Bits* to = (Bits*)tile;
  Odometer<RANK> at(map, first + threadIdx.x, THREADS);
  int i = threadIdx.x;
  if constexpr (sizeof(T) < 4) {
    // These cannot be copied asynchronously, so many loads go ahead of their stores.
    constexpr int BATCH = 16;
    for (; i + (BATCH - 1) * THREADS < count; i += BATCH * THREADS) {
      u32 held[BATCH];
#pragma unroll
      for (int b = 0; b < BATCH; ++b, at.advance()) held[b] = from[at.offset];
#pragma unroll
      for (int b = 0; b < BATCH; ++b) to[i + b * THREADS] = held[b];
    }
  }
#pragma unroll 8
  for (; i < count; i += THREADS, at.advance()) async_copy(to + i, from + at.offset);
  async_copy_wait();
  __syncthreads();
}
