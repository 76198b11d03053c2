// Sorts a short array, a matrix's rows or the segments on one list, each by a warp or a block.
//
// Traits: THREADS, BLOCKS, CLASS (which list), ROWS (there are `step` rows of `count` pairs), and
// those of sort/local.cuh.
#include "sort/local.cuh"

constexpr int GROUPS = THREADS / (32 * WARPS);

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
lookback_sort_local(Call call, Params p) {
  wait_for_earlier_kernel();
  const int group = GROUPS > 1 ? threadIdx.x / TEAM : 0;
  Shared& shared = ((Shared*)dynamic_shared())[group];
  const Pairs pairs = buffer(call, p, HOME);
  if constexpr (ROWS) {
    for (u32 row = group * gridDim.x + blockIdx.x; row < p.step; row += gridDim.x * GROUPS) {
      const u32 start = row * (u32)p.count;
      sort_segment(shared, pairs.keys + start, pairs.values + start, p.count, p.order);
    }
  } else if constexpr (FLAT) {
    sort_segment(shared, pairs.keys, pairs.values, pair_count(call, p), p.order);
  } else {
    const u32 listed = in_scratch<Control>(call, p.control)->listed[CLASS];
    const Segment* segments = in_scratch<Segment>(call, p.local[CLASS].offset);
    for (u32 index = group * gridDim.x + blockIdx.x; index < listed;) {
      const Segment segment = segments[index];
      // A block has time for only a few long ones, so it draws them, and fetches one ahead.
      u32& drawn = static_shared<u32>();
      if constexpr (LONG) {
        __syncthreads();
        if (threadIdx.x == THREADS - 1) {
          drawn = gridDim.x + atomicAdd(&in_scratch<Control>(call, p.control)->drawn, 1);
          const Segment next = drawn < listed ? segments[drawn] : Segment{};
          prefetch(pairs.keys + next.start, 0, next.length, next.length);
        }
      }
      sort_segment(shared, pairs.keys + segment.start, pairs.values + segment.start, segment.length,
                   p.order);
      index = LONG ? drawn : index + gridDim.x * GROUPS;
    }
  }
}
