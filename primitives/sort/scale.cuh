// Spreads the ordered keys from `least` to `most` over all 32-bit numbers. A greater key never gets
// a smaller number.
#pragma once
#include "sort/keys.cuh"

struct IntegerScale {
  Ordered least, width;
  u32 shift, stretch;

  DEVICE IntegerScale(Ordered least, Ordered most) : least(least), width(most - least) {
    shift = DIGITS == 8 ? greater(32 - __clzll(width), 0) : 0;
    stretch = ~0u / greater<u32>(width >> shift, 1);
  }

  DEVICE bool is_useful() const { return width >= RADIX; }  // or else one pass or two will do
  DEVICE bool holds(Ordered key) const { return key - least <= width; }
  DEVICE bool parts_keys_by_more_than(u32 gap) const { return stretch > gap && !shift; }
  DEVICE u32 operator()(Ordered key) const { return (u32)((key - least) >> shift) * stretch; }
};

// It goes by value, as the bits of most floats crowd into a few exponents.
struct FloatScale {
  typedef Choose<DIGITS == 8, double, float> Real;
  static constexpr float TOP = 4.29e9f;  // far enough below 2^32 for any rounding
  Real least;
  float stretch;

  // The key itself, or its negative in a descending sort.
  static DEVICE Real value_of(Ordered key) { return bit_cast<Real>(float_bits(key)); }

  DEVICE FloatScale(Ordered least, Ordered most)
      : least(value_of(least)), stretch(TOP / (float)(value_of(most) - value_of(least))) {}

  // Not with a NaN, an infinity, or a range that a float cannot divide by.
  DEVICE bool is_useful() const { return stretch > 0 && stretch < 1e38f; }
  DEVICE bool holds(Ordered) const { return true; }
  DEVICE bool parts_keys_by_more_than(u32) const { return false; }
  DEVICE u32 operator()(Ordered key) const { return (float)(value_of(key) - least) * stretch; }
};

typedef Choose<FLOAT_KEYS, FloatScale, IntegerScale> KeyScale;
