// SIZE neighbouring lanes, whose values together form one circular run of bytes. A warp holds as
// many rings as fit, evenly spaced. All of its lanes must call `turned`, the spare ones too.
#pragma once
#include "warp/scan.cuh"

template <int SIZE> struct Ring {
  static constexpr int IN_WARP = 32 / SIZE, PITCH = 32 / IN_WARP;
  // A spare lane doubles the last one of the ring before it.
  const int nth = lesser(lane_index() / PITCH, IN_WARP - 1);
  const int place = lesser(lane_index() - nth * PITCH, SIZE - 1);
  const int index = threadIdx.x / 32 * IN_WARP + nth;  // in the block
  const bool is_spare = lane_index() != nth * PITCH + place;

  // The value that starts BYTES after this lane's. That may be negative, but is less than a value.
  template <int BYTES, class T> DEVICE T turned(const T& value) const {
    constexpr int COUNT = Words<T>::COUNT, FIRST = (BYTES + 4 * COUNT) / 4 - COUNT;
    constexpr int SKEW = BYTES - 4 * FIRST;
    const int neighbour = nth * PITCH + (place + (BYTES < 0 ? SIZE - 1 : 1)) % SIZE;
    Words<T> words = bit_cast<Words<T>>(value);
    u32 run[COUNT + 1] = {};
#pragma unroll
    for (int i = 0; i < COUNT + (SKEW > 0); ++i) {
      run[i] = words.at[(FIRST + i + COUNT) % COUNT];
      if (FIRST + i < 0 || FIRST + i >= COUNT) run[i] = __shfl_sync(ALL_LANES, run[i], neighbour);
    }
#pragma unroll
    for (int i = 0; i < COUNT; ++i)
      words.at[i] = SKEW ? __funnelshift_r(run[i], run[i + 1], 8 * SKEW) : run[i];
    return bit_cast<T>(words);
  }
};
