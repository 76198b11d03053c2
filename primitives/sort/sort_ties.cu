// Finishes a flat sort that stopped after its top digits, moving the pairs home from the spare
// buffer. Keys that tie in those digits form groups. Small groups are put in order on the way;
// larger ones move as they are and are listed as segments.
//
// Traits: THREADS, ITEMS.
#include "sort/work.cuh"

constexpr int SMALL = 32, SPAN = THREADS * ITEMS, SEEN = SPAN + 2 * SMALL;

struct Shared {
  Ordered ordered[SEEN + 1];  // from the key before the left margin on
  u32 heads[SEEN / 32];       // a bit where a group begins
};

// The end of the group that holds `inside`, by doubling and then halving.
DEVICE u32 end_of_group(const Key* keys, u32 inside, i64 count, const Params& p, u64 tie_bits) {
  const Ordered model = p.order(keys[inside]);
  const auto belongs = [&](i64 at) {
    return at < count && !((p.order(keys[at]) ^ model) & tie_bits);
  };
  i64 last = inside, jump = SMALL;
  for (; belongs(last + jump); jump *= 2) last += jump;
  while (jump /= 2)
    if (belongs(last + jump)) last += jump;
  return last + 1;
}

extern "C" __global__ void __launch_bounds__(THREADS) lookback_sort_ties(Call call, Params p) {
  wait_for_earlier_kernel();
  const u64 tie_bits = in_scratch<Control>(call, 0)->tie_bits;
  if (!tie_bits) return;
  const i64 count = pair_count(call, p);
  Shared& shared = static_shared<Shared>();
  const Pairs from = buffer(call, p, SPARE), to = buffer(call, p, HOME);
  const Ordered* ordered = shared.ordered + 1;

  for (i64 first = (i64)blockIdx.x * SPAN; first < count; first += (i64)gridDim.x * SPAN) {
    const auto clamped = [&](i64 at) { return lesser(greater<i64>(at, 0), count - 1); };
    Key key[ITEMS];
    Value value[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      const u32 at = lesser<u32>(first + i * THREADS + threadIdx.x, count - 1);
      key[i] = from.keys[at];
      if constexpr (HAS_VALUES) value[i] = from.values[at];
    }
    if (threadIdx.x <= 2 * SMALL) {
      const int margin = threadIdx.x <= SMALL ? threadIdx.x : threadIdx.x + SPAN;
      shared.ordered[margin] = p.order(from.keys[clamped(first - SMALL - 1 + margin)]);
    }
#pragma unroll
    for (int i = 0; i < ITEMS; ++i)
      shared.ordered[1 + SMALL + i * THREADS + threadIdx.x] = p.order(key[i]);
    __syncthreads();

    for (int at = threadIdx.x; at < SEEN; at += THREADS) {
      const i64 position = first - SMALL + at;
      const bool head =
          position <= 0 || position >= count || (ordered[at] ^ ordered[at - 1]) & tie_bits;
      const u32 heads = __ballot_sync(ALL_LANES, head);
      if (lane_index() == 0) shared.heads[at / 32] = heads;
    }
    __syncthreads();

#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      const int at = SMALL + i * THREADS + threadIdx.x, lane = lane_index();
      const u32 position = first + i * THREADS + threadIdx.x;
      const u32* heads = shared.heads + at / 32;
      // How many members of this key's group lie on either side of it; 32 stands for more, too.
      const int left = __clz((u32)(((u64)heads[0] << 32 | heads[-1]) >> (lane + 1)));
      const u32 later = ((u64)heads[1] << 32 | heads[0]) >> (lane + 1);
      const int right = later ? __ffs(later) - 1 : 32;
      const bool exists = position < count, small = left + right < SMALL;

      int move = 0;
      if (small) {
        const Ordered own = ordered[at];
        move = -left;
#pragma unroll 2
        for (int j = -left; j <= right; ++j)
          move += ordered[at + j] < own || (ordered[at + j] == own && j < 0);
      }
      if (exists) {
        to.keys[position + move] = key[i];
        if constexpr (HAS_VALUES) to.values[position + move] = value[i];
      }
      const bool leads = exists && !small && left == 0;
      list_segments(
          call, p,
          {position, leads ? end_of_group(from.keys, position, count, p, tie_bits) - position : 0});
    }
    __syncthreads();
  }
}
