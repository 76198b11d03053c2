// Sorts a segment that fits one warp or one block: a counting sort for each digit that varies, with
// the pairs in registers and shared memory from first to last. It first tries the top digits alone,
// and starts again with all of them if those leave large groups of ties.
//
// Traits: WARPS (to a segment: 1, or the whole block), ITEMS (a thread, at most), TIE_REACH (the
// most ties on either side of a key that are put in order by comparing).
#pragma once
#include "block/digit_rank.cuh"
#include "block/scan.cuh"
#include "sort/work.cuh"

constexpr int CAPACITY = 32 * WARPS * ITEMS;
typedef DigitRank<WARPS> Rank;

struct Shared {
  Rank rank;
  Value values[HAS_VALUES ? CAPACITY : 2];
  Key keys[CAPACITY];
};

struct Differences {
  Ordered bits;

  DEVICE Differences operator+(const Differences& other) const { return {bits | other.bits}; }
};

// The bits of the fewest top digits that should tell `length` keys apart, but for small groups of
// ties. All bits, unless that spares two passes. A float's exponent tells less than its bits say.
DEVICE Ordered leading_bits(Ordered varying, int length) {
  const int wanted = 34 - __clz(length) + (FLOAT_KEYS ? DIGITS + 1 : 0);
#pragma unroll
  for (int place = DIGITS - 1; place >= 2 && TIE_REACH; --place) {
    const Ordered top = ~(Ordered)0 << 8 * place;
    if (__popcll(varying & top) >= wanted && __popc(digits_in(varying & ~top)) >= 2) return top;
  }
  return ~(Ordered)0;
}

// Writes out pairs that are in order of their `top` bits, each moved to its place among its ties.
// Returns false, having written nonsense, if some have too many ties for that.
DEVICE bool store_settled(const Shared& shared, Key* keys, Value* values, int length, Ordered top,
                          const KeyOrder& order) {
  bool crowded = false;
#pragma unroll 1
  for (int at = Rank::thread(); at < length && !crowded; at += 32 * WARPS) {
    const Key key = shared.keys[at];
    const Ordered own = order(key);
    int position = at;
#pragma unroll 1
    for (int reach = 1;; ++reach) {
      const Ordered left = at >= reach ? order(shared.keys[at - reach]) : ~own;
      const Ordered right = at + reach < length ? order(shared.keys[at + reach]) : ~own;
      const bool left_ties = !((left ^ own) & top), right_ties = !((right ^ own) & top);
      if (!(left_ties || right_ties) || (crowded = reach > TIE_REACH)) break;
      position += (right_ties && right < own) - (left_ties && left > own);
    }
    keys[position] = key;
    if constexpr (HAS_VALUES) values[position] = shared.values[at];
  }
  return !(WARPS == 1 ? __any_sync(ALL_LANES, crowded) : __syncthreads_or(crowded));
}

DEVICE void sort_segment(Shared& shared, Key* keys, Value* values, int length,
                         const KeyOrder& order) {
  // Short segments use fewer of a thread's items. Those past the end take the highest digit.
  const int items = (length + 32 * WARPS - 1) / (32 * WARPS);
  const int start = Rank::warp() * 32 * items + lane_index();
  const int live = lesser(length - start, 32 * items);
  Ordered key[ITEMS];
  Value value[ITEMS];
  const auto load = [&](const Key* from_keys, const Value* from_values) {
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      if (32 * i >= live) break;
      key[i] = from_keys[start + 32 * i];
      if constexpr (HAS_VALUES) value[i] = from_values[start + 32 * i];
    }
  };

  const Ordered model = order(keys[0]);
  load(keys, values);
  Differences differences{};
#pragma unroll
  for (int i = 0; i < ITEMS; ++i)
    if (32 * i < live) differences.bits |= order(key[i]) ^ model;
  if constexpr (WARPS == 1) differences = warp_total(differences);
  else differences = block_total<32 * WARPS>(differences);
  const Ordered varying = differences.bits;

  Ordered top = leading_bits(varying, length);
  for (u32 places = digits_in(varying & top); places;) {
    const Digit digit(order, __ffs(places) - 1);
    shared.rank.clear();
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      if (32 * i >= live) break;
      shared.rank.count(digit(key[i]));
    }
    shared.rank.make_offsets([](u32) {});
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      if (i >= items) break;
      const u32 position = shared.rank.place(32 * i < live ? digit(key[i]) : RADIX - 1);
      if (32 * i >= live) continue;
      shared.keys[position] = key[i];
      if constexpr (HAS_VALUES) shared.values[position] = value[i];
    }
    sync_group<WARPS>();
    places &= places - 1;
    if (!places && ~top) {
      if (store_settled(shared, keys, values, length, top, order)) return;
      top = ~(Ordered)0;
      places = digits_in(varying);
    }
    load(shared.keys, shared.values);
  }
  if (!varying) return;

#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    if (32 * i >= live) break;
    keys[start + 32 * i] = key[i];
    if constexpr (HAS_VALUES) values[start + 32 * i] = value[i];
  }
}
