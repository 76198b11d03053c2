// Neighbouring lanes whose values together form one circular run of bytes. A warp holds as many
// rings as fit, evenly spaced. All of its lanes must call `turned`, the spare ones too.
#pragma once
#include "core/index.cuh"
#include "warp/scan.cuh"

struct RingShape {
  i64 size, in_warp;
  i64 pitch;  // lanes from one ring to the next
  SmallDivisor by_pitch;
};

struct Ring {
  int place, index;  // in the ring, and of the ring in the block
  int previous, next;  // lanes
  bool is_spare;       // such a lane doubles the last one of the ring before it

  DEVICE Ring(const RingShape& shape) {
    const int last = shape.size - 1, in_warp = shape.in_warp;
    const int nth = lesser<int>(shape.by_pitch.divide(lane_index()), in_warp - 1);
    const int first = nth * (int)shape.pitch;
    place = lesser(lane_index() - first, last);
    index = threadIdx.x / 32 * in_warp + nth;
    previous = first + (place ? place - 1 : last);
    next = first + (place < last ? place + 1 : 0);
    is_spare = lane_index() != first + place;
  }

  // The value that starts `bytes` after this lane's. That may be negative, but is less than a
  // value. MOST is `bytes` too, or else that rounded away from zero to a multiple of 4.
  template <int MOST, class T> DEVICE T turned(const T& value, int bytes = MOST) const {
    if (MOST == 0) return value;
    constexpr int COUNT = Words<T>::COUNT, FIRST = MOST > 0 ? (MOST - 1) / 4 : (MOST - 3) / 4;
    Words<T> words = bit_cast<Words<T>>(value);
    u32 run[COUNT + 1];
#pragma unroll
    for (int i = 0; i <= COUNT; ++i) {
      run[i] = words.at[(FIRST + i + COUNT) % COUNT];
      if (FIRST + i < 0 || FIRST + i >= COUNT)
        run[i] = __shfl_sync(ALL_LANES, run[i], MOST < 0 ? previous : next);
    }
    const int skew = bytes - 4 * FIRST;
#pragma unroll
    for (int i = 0; i < COUNT; ++i)
      words.at[i] = __funnelshift_rc(run[i], run[i + 1], 8 * skew);
    return bit_cast<T>(words);
  }
};
