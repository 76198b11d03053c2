// Sorts a segment of well-spread keys without passes. The keys' range is cut into about one bucket
// for each pair. Counting gives each bucket its place, and sort/tags.cuh orders what is in it.
//
// Traits: those of sort/held.cuh.
#pragma once
#include "sort/scale.cuh"
#include "sort/tags.cuh"

template <class T> DEVICE T most_in_warp(T value) {
#if PTX_ARCH >= 800
  if constexpr (sizeof(T) == 4) value = __reduce_max_sync(ALL_LANES, value);
  else
#endif
#pragma unroll
    for (int mask = 1; mask < 32; mask *= 2) value = greater(value, shuffle_xor(value, mask));
  return value;
}

DEVICE u32 sum_in_warp(u32 value) {
#if PTX_ARCH >= 800
  return __reduce_add_sync(ALL_LANES, value);
#else
  return warp_total(value);
#endif
}

// With CUT, the segment ends where its keys leave the scale, and `length` is shortened to match.
template <bool CUT> struct BucketSort {
  Shared& shared;
  const KeyOrder& order;
  Key* keys;
  Value* values;
  int length;
  Ordered key[ITEMS];  // and later the upper bits of its tag
  Value value[ITEMS];

  // Runs `work(i)` for this thread's items. Item i is pair i * TEAM + thread.
  template <class Work> DEVICE void for_items(Work work) const {
    u32 left = length - Rank::thread();
    forget(left);  // or the outcomes of all these comparisons would be kept
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      if (i * TEAM >= (int)left) break;
      work(i);
    }
  }

  DEVICE BucketSort(Shared& shared, const KeyOrder& order, Key* keys, Value* values, int length)
      : shared(shared), order(order), keys(keys), values(values), length(length) {
    const Pairs own{keys + Rank::thread(), values + Rank::thread()};
    define(key), define(value);
    for_items([&](int i) {
      key[i] = own.keys[i * TEAM];
      if constexpr (HAS_VALUES) value[i] = own.values[i * TEAM];
    });
    sync_group<WARPS>();  // the segment before has left shared memory
    ThreadRun{}.store(shared.counters + RUN * Rank::thread());
  }

  // It holds a barrier.
  DEVICE KeyScale scale_of_keys() const {
    Ordered least = ~(Ordered)0, most = 0;
    for_items([&](int i) {
      least = lesser(least, order(key[i]));
      most = greater(most, order(key[i]));
    });
    struct Extremes { Ordered not_least, most; } found{most_in_warp(~least), most_in_warp(most)};
    if constexpr (WARPS > 1) {
      struct All { Extremes of_warp[WARPS]; };
      Extremes* of_warp = static_shared<All>().of_warp;
      if (lane_index() == 0) of_warp[Rank::warp()] = found;
      __syncthreads();
      found = of_warp[lane_index() % WARPS];
      found = {most_in_warp(found.not_least), most_in_warp(found.most)};
    } else {
      __syncwarp();
    }
    return {~found.not_least, found.most};
  }

  // Returns the greatest count. Unless that is above RUN, it turns the counts into starts.
  DEVICE int place_buckets() {
    ThreadRun run;
    run.load(shared.counters + RUN * Rank::thread());
    u32 total = 0, fullest = 0;
#pragma unroll
    for (int i = 0; i < RUN; ++i) total += run.at[i], fullest = greater(fullest, run.at[i]);
    u32 end = warp_inclusive_scan(total, lane_index());
    fullest = most_in_warp(fullest);
    if constexpr (WARPS > 1) {
      struct alignas(8) Tally { u32 total, fullest; };
      struct All { Tally of_warp[WARPS]; };
      Tally* of_warp = static_shared<All>().of_warp;
      if (lane_index() == 31) of_warp[Rank::warp()] = {end, fullest};
      __syncthreads();
      const Tally other = lane_index() < WARPS ? of_warp[lane_index()] : Tally{};
      end += sum_in_warp(lane_index() < Rank::warp() ? other.total : 0);
      fullest = most_in_warp(other.fullest);
      if (CUT) length = sum_in_warp(other.total);
    }
    static_assert(WARPS > 1 || !CUT, "only a block finds the length");
    if (fullest > RUN) return fullest;
#pragma unroll
    for (int i = RUN - 1; i >= 0; --i) run.at[i] = end -= run.at[i];
    run.store(shared.counters + RUN * Rank::thread());
    return fullest;
  }

  DEVICE u32 index_bits() const { return ~0u >> __clz((length - 1) | 1); }

  // Writes the pairs in the order of their tags. Each warp's stores begin at a cache line, so that
  // they write whole sectors. That may take one item more.
  DEVICE void store(u32 index_bits) const {
    constexpr int BATCH = 4;
    const int first = Rank::thread() - (u32)(u64)keys / sizeof(Key) % 32, left = length - first;
    const Pairs to{keys + first, values + first};
#pragma unroll
    for (int batch = 0; batch <= ITEMS; batch += BATCH) {
      if (batch && batch * TEAM >= left) break;
      Key key[BATCH];
      Value value[BATCH];
#pragma unroll
      for (int i = batch; i < batch + BATCH && i <= ITEMS; ++i) {
        u32 index = shared.tags[i ? first + i * TEAM : greater(first, 0)] & index_bits;
        if (ITEMS & (ITEMS - 1)) index = lesser<u32>(index, CAPACITY - 1);  // if past the end
        key[i - batch] = shared.keys[index];
        if constexpr (HAS_VALUES) value[i - batch] = shared.values[index];
      }
#pragma unroll
      for (int i = batch; i < batch + BATCH && i <= ITEMS; ++i) {
        const bool exists = i * TEAM < left && (i || first >= 0);
        if (exists) to.keys[i * TEAM] = key[i - batch];
        if (HAS_VALUES && exists) to.values[i * TEAM] = value[i - batch];
      }
    }
  }

  // A barrier must come between the constructor and this. Returns false if the keys crowd, and then
  // leaves the pairs in shared memory as they came. It runs `counted` once `length` is final.
  template <class Scale, class Work = NoWork>
  DEVICE bool sort(const Scale& scale, Work counted = {}) {
    const u32 index_bits = this->index_bits();
    const auto counter = [&](u32 tag) { return shared.counters + __umulhi(tag, BUCKETS); };
    const auto stage = [&, thread = Rank::thread()](int i) {
      shared.keys[thread + i * TEAM] = key[i];
      if constexpr (HAS_VALUES) shared.values[thread + i * TEAM] = value[i];
    };
    int fullest = RUN + 1;
    if (CUT || scale.is_useful()) {  // only the counts tell where to cut
      for_items([&](int i) {
        stage(i);
        const Ordered ordered = order(key[i]);
        key[i] = scale(ordered) & ~index_bits;
        if (!CUT || scale.holds(ordered)) atomicAdd(counter(key[i]), 1);
      });
      sync_group<WARPS>();
      fullest = place_buckets();
    } else {
      for_items(stage);
    }
    sync_group<WARPS>();
    counted();
    if (fullest > RUN) return false;

    u32 place[ITEMS], thread = Rank::thread();
    define(place);
    // A long segment has no registers to spare, and lends the place the bits of the index.
    for_items([&](int i) {
      place[i] = atomicAdd(counter(key[i]), 1);
      if (LONG) key[i] |= place[i];
    });
    sync_group<WARPS>();
    forget(thread);  // or every item's index would stay in a register
    for_items([&](int i) {
      if (LONG) key[i] ^= place[i] = key[i] & index_bits;
      shared.tags[place[i]] = (u32)key[i] + thread + i * TEAM;
    });
    if (thread < 32) shared.tags[length + thread] = ~0u;
    sync_group<WARPS>();
    const bool exact = scale.parts_keys_by_more_than(index_bits);
    sort_tags(shared, length, fullest, index_bits, exact, order);
    store(index_bits);
    return true;
  }
};
