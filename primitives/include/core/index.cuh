// From a position in C order to an offset in a strided view. runtime/indexing.py fills these in.
#pragma once
#include "core/types.cuh"

struct Quotient { i64 whole, rest; };

struct Divisor {
  i64 value;
  u64 inverse;  // (2^64 - 1) / value

  DEVICE Quotient divide(i64 number) const {
    // The estimate is at most one too low.
    const i64 whole = __umul64hi(number, inverse), rest = number - whole * value;
    return rest < value ? Quotient{whole, rest} : Quotient{whole + 1, rest - value};
  }
};

// For numbers and divisors below 2^16.
struct SmallDivisor {
  u64 inverse;  // 2^32 / value + 1

  DEVICE u32 divide(u32 number) const { return number * inverse >> 32; }
};

// Axes come innermost first, strides are in elements, and rank 0 stands for a dense array.
template <int RANK> struct IndexMap {
  struct { Divisor size; i64 stride; } axis[RANK ? RANK : 1];

  DEVICE i64 operator()(i64 position) const {
    if constexpr (RANK == 0) {
      return position;
    } else {
      i64 offset = 0;
#pragma unroll
      for (int i = 0; i < RANK - 1; ++i) {
        const Quotient split = axis[i].size.divide(position);
        offset += split.rest * axis[i].stride;
        position = split.whole;
      }
      return offset + position * axis[RANK - 1].stride;
    }
  }
};
