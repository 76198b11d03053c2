// Sums across the 32 lanes of a warp, for any type with `+` whose `T{}` is its identity.
// All lanes must call them.
#pragma once
#include "core/types.cuh"

constexpr u32 ALL_LANES = 0xffffffff;

template <class T> struct Words {
  static constexpr int COUNT = sizeof(T) / 4;
  u32 at[COUNT];
};

DEVICE int lane_index() { return threadIdx.x & 31; }
DEVICE u32 lanes_before() { return (1u << lane_index()) - 1; }

template <class T> DEVICE T shuffle_up(const T& value, int distance) {
  Words<T> words = bit_cast<Words<T>>(value);
#pragma unroll
  for (int i = 0; i < words.COUNT; ++i)
    words.at[i] = __shfl_up_sync(ALL_LANES, words.at[i], distance);
  return bit_cast<T>(words);
}

template <class T> DEVICE T shuffle_xor(const T& value, int mask) {
  Words<T> words = bit_cast<Words<T>>(value);
#pragma unroll
  for (int i = 0; i < words.COUNT; ++i) words.at[i] = __shfl_xor_sync(ALL_LANES, words.at[i], mask);
  return bit_cast<T>(words);
}

// The total of each aligned group of `lanes` lanes (a power of two), in all of its lanes.
template <class T> DEVICE T warp_total(T value, int lanes = 32) {
#pragma unroll
  for (int mask = 1; mask < 32; mask *= 2)
    if (mask < lanes) value = value + shuffle_xor(value, mask);
  return value;
}

// How many lanes before this one its scan reaches, if it starts afresh at those in `restarting`.
DEVICE int reach_of(u32 restarting) {
  return lane_index() - (31 - __clz((restarting & (ALL_LANES >> (31 - lane_index()))) | 1));
}

// Adds the values of the `reach` lanes before this one.
template <class T> DEVICE T warp_inclusive_scan(T value, int reach) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    const T earlier = shuffle_up(value, distance);
    if (distance <= reach) value = earlier + value;
  }
  return value;
}
