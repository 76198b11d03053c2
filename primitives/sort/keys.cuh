// Keys as unsigned integers that compare in the order wanted, and their 8-bit digits.
//
// Traits: Key and Value (unsigned, of the arrays' sizes), FLOAT_KEYS, HAS_VALUES.
#pragma once
#include "core/ptx.cuh"

constexpr int RADIX = 256, DIGITS = sizeof(Key);
typedef Choose<sizeof(Key) == 8, u64, u32> Ordered;  // also how keys sit in registers

struct KeyOrder {
  u64 flip;      // the sign bit of signed integers, and every bit to descend
  u64 range;     // the bits that count
  u64 infinity;  // its bit pattern

  DEVICE Ordered operator()(Ordered key) const {
    return (unfolded(key) ^ (Ordered)flip) & (Ordered)range;
  }

  DEVICE Ordered unfolded(Ordered key) const {
    if constexpr (FLOAT_KEYS) {
      // Negative numbers turn round below the middle, where both zeros meet. NaNs go to the top.
      constexpr Ordered MIDDLE = (Ordered)1 << (8 * DIGITS - 1);
      if constexpr (DIGITS == 4) {
        key = canonical_float(key);
        return key ^ ((int)key >> 31 | MIDDLE);
      }
      const Ordered size = key & (MIDDLE - 1);
      key = size > (Ordered)infinity ? ~(Ordered)0 : key > MIDDLE ? ~key : key | MIDDLE;
    }
    return key;
  }
};

// The float that `KeyOrder::unfolded` turns into `key`.
DEVICE Ordered float_bits(Ordered key) {
  constexpr Ordered SIGN = ~(~(Ordered)0 >> 1);
  return key & SIGN ? key ^ SIGN : ~key;
}

// One digit of the ordered key, in two instructions for an integer.
struct Digit {
  const KeyOrder& order;
  u32 place, flip, range;

  DEVICE Digit(const KeyOrder& order, int place)
      : order(order),
        place(place),
        flip(order.flip >> 8 * place),
        range(order.range >> 8 * place & 255) {}

  DEVICE u32 operator()(Ordered key) const {
    const u64 bits = order.unfolded(key);
    return (__byte_perm(bits, bits >> 32, place) ^ flip) & range;
  }
};

struct Differences {
  Ordered bits;

  DEVICE Differences operator+(const Differences& other) const { return {bits | other.bits}; }
};

// Bit d is set where digit d of `bits` is not zero.
DEVICE u32 digits_in(u64 bits) {
  u32 places = 0;
#pragma unroll
  for (int place = 0; place < DIGITS; ++place)
    places |= (u32)((bits >> 8 * place & 255) != 0) << place;
  return places;
}
