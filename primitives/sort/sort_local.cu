// Sorts a short array, or the segments on one list, each by a warp or a block.
//
// Traits: THREADS, BLOCKS, CLASS (which list), and those of sort/local.cuh.
#include "sort/local.cuh"

constexpr int GROUPS = THREADS / (32 * WARPS);

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
lookback_sort_local(Call call, Params p) {
  wait_for_earlier_kernel();
  const int group = threadIdx.x / (32 * WARPS);
  Shared& shared = ((Shared*)dynamic_shared())[group];
  const Pairs pairs = buffer(call, p, HOME);
  if constexpr (FLAT) {
    sort_segment(shared, pairs.keys, pairs.values, p.count, p.order);
  } else {
    const List list = p.local[CLASS];
    const u32 listed =
        lesser<i64>(in_scratch<Control>(call, p.control)->listed[CLASS], list.capacity);
    for (u32 index = group * gridDim.x + blockIdx.x; index < listed; index += gridDim.x * GROUPS) {
      const Segment segment = in_scratch<Segment>(call, list.offset)[index];
      sort_segment(shared, pairs.keys + segment.start, pairs.values + segment.start, segment.length,
                   p.order);
    }
  }
}
