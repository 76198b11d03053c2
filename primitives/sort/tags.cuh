// Puts tags in order that lie in their buckets already. A tag stands for a pair: its upper bits
// never fall as the key rises, and its `index_bits` are the pair's position in the input.
//
// Traits: those of sort/held.cuh.
#pragma once
#include "sort/held.cuh"

// A thread's RUN neighbouring words of shared memory.
struct ThreadRun {
  u32 at[greater(RUN, 2)];

  DEVICE void load(const u32* from) {
#pragma unroll
    for (int i = 0; i < RUN; i += 2) {
      const Vector<u32, 2> two = load_vector<2>(from + i);
      at[i] = two.word[0], at[i + 1] = two.word[1];
    }
  }

  DEVICE void store(u32* to) const {
#pragma unroll
    for (int i = 0; i < RUN; i += 2) store_vector(to + i, Vector<u32, 2>{{at[i], at[i + 1]}});
  }

  // Puts words `first` and `first + 1` in order, then the next two, and so on.
  DEVICE void exchange(int first) {
#pragma unroll
    for (int i = first; i + 1 < RUN; i += 2) {
      const u32 low = lesser(at[i], at[i + 1]);
      at[i + 1] = greater(at[i], at[i + 1]), at[i] = low;
    }
  }
};

DEVICE u32 of_next_lane(u32 value) { return __shfl_sync(ALL_LANES, value, lane_index() + 1); }

// Orders tags that agree in their upper bits by their keys, stably.
DEVICE void settle(Shared& shared, int first, int end, u32 index_bits, const KeyOrder& order) {
  const auto key_of = [&](u32 tag) { return order(shared.keys[tag & index_bits]); };
#pragma unroll 1
  for (int next = first + 1; next < end; ++next) {
    const u32 tag = shared.tags[next];
    int at = next;
#pragma unroll 1
    for (; at > first && key_of(shared.tags[at - 1]) > key_of(tag); --at)
      shared.tags[at] = shared.tags[at - 1];
    shared.tags[at] = tag;
  }
}

// No bucket has more than `fullest` tags, which is at most RUN, so that many rounds of exchanges
// between neighbours sort them all. A warp's first and last lanes repeat the work of the warps
// beside it. After the tags come 32 of the greatest. Unless they are `exact`, unequal keys may tie.
DEVICE void sort_tags(Shared& shared, int length, int fullest, u32 index_bits, bool exact,
                      const KeyOrder& order) {
  const int lane = lane_index(), first = (30 * Rank::warp() + lane) * RUN;
  const bool busy = 30 * RUN * Rank::warp() < length;
  const bool owns = lane < 31 && (lane || !first) && first < length;
  ThreadRun run = {};
  if (busy) run.load(shared.tags + first);
  sync_group<WARPS>();
  u64 ties = 0;   // bit i is set if tags i and i + 1 tie, counting on into the next lane
  u32 heads = 0;  // where such ties begin
  if (busy) {
    u32 &front = run.at[0], &back = run.at[greater(RUN - 1, 0)];
#pragma unroll 1
    for (int round = 0; round < fullest; round += 2) {
      run.exchange(0);
      const u32 before = shuffle_up(back, 1), after = of_next_lane(front);
      run.exchange(1);
      if (lane > 0) front = greater(front, before);
      if (lane < 31) back = lesser(back, after);
    }
    if (owns) run.store(shared.tags + first);
    if (!exact) {
      const u32 after = of_next_lane(front);
      u32 own = 0;
#pragma unroll
      for (int i = 0; i < RUN; ++i)
        if (!((run.at[i] ^ (i + 1 < RUN ? run.at[i + 1] : after)) & ~index_bits)) own |= 1 << i;
      own &= (1u << lesser(greater(length - 1 - first, 0), RUN)) - 1;
      const u32 continued = shuffle_up(own, 1) >> greater(RUN - 1, 0);
      heads = owns ? own & ~(2 * own + (lane ? continued : 0)) : 0;
      ties = (u64)of_next_lane(own) << RUN | own;
    }
  }
  sync_group<WARPS>();
  if (exact) return;
  for (; heads; heads &= heads - 1) {
    const int head = __ffs(heads) - 1;
    settle(shared, first + head, first + head + __ffs(~(u32)(ties >> head)), index_bits, order);
  }
  sync_group<WARPS>();
}
