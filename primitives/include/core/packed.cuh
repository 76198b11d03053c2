// Sums of narrow integers, several to a word.
#pragma once
#include "core/types.cuh"

// Each of the 4 / sizeof(T) sums wraps on its own.
template <class T> struct Packed {
  u32 bits;

  DEVICE Packed operator+(const Packed& other) const {
    if (sizeof(T) == 2) return {__vadd2(bits, other.bits)};
    constexpr u32 TOPS = 0x80808080;
    return {((bits & ~TOPS) + (other.bits & ~TOPS)) ^ ((bits ^ other.bits) & TOPS)};
  }
};

// How many sums of T share a word.
template <class T> constexpr int pack_of = is_float<T> || sizeof(T) >= 4 ? 1 : 4 / sizeof(T);
