// The first kernel of a segmented sort. A warp reads up to 32 segments' bounds, lists the longer
// ones for other kernels, and sorts the tiny ones itself: a pair's place is the number of smaller
// keys in its segment. `step` is the number of segments.
//
// Traits: THREADS, TINY (the longest segment that it sorts), SLOTS (keys that a warp stages at
// once, each segment rounded up to a multiple of V), and those of sort/bounds.cuh.
#include "core/vector.cuh"
#include "sort/bounds.cuh"

constexpr int V = 4;

struct alignas(16) Stage {
  Ordered ordered[SLOTS];  // padded with the largest key, which is smaller than none
  Value values[HAS_VALUES ? SLOTS : 2];
  Key keys[SLOTS];
  u8 owner[SLOTS];  // the lane that knows this pair's segment
};

// One lane's segment, and where it lies in the stage.
struct Staged {
  u32 start;
  u32 packed;

  DEVICE int length() const { return packed & 255; }
  DEVICE int first_pair() const { return packed >> 8 & 4095; }
  DEVICE int first_slot() const { return packed >> 20; }
  DEVICE Staged of_lane(int lane) const {
    return {__shfl_sync(ALL_LANES, start, lane), __shfl_sync(ALL_LANES, packed, lane)};
  }
};

// Writes the staged pairs to their places, and returns the sum of this lane's ranks. Without
// STABLE, equal keys all take the first one's place.
template <bool STABLE>
DEVICE int write_ranked(const Stage& stage, Staged own, int pairs, const Pairs& to) {
  int ranks = 0;
  for (int base = 0; base < pairs; base += 32) {
    const int pair = base + lane_index();
    const Staged segment = own.of_lane(pair < pairs ? stage.owner[pair] : 0);
    if (pair >= pairs) continue;
    const Ordered* others = stage.ordered + segment.first_slot();
    const int index = pair - segment.first_pair();
    const Ordered key = others[index];
    int rank = 0;
#pragma unroll 2
    for (int j = 0; j < segment.length(); j += V) {
      const Vector<Ordered, V> other = load_vector<V>(others + j);
#pragma unroll
      for (int v = 0; v < V; ++v)
        if (other.get(v) < key || (STABLE && other.get(v) == key && j + v < index)) ++rank;
    }
    ranks += rank;
    to.keys[segment.start + rank] = stage.keys[pair];
    if constexpr (HAS_VALUES) to.values[segment.start + rank] = stage.values[pair];
  }
  return ranks;
}

// A word of `owner` is filled by the segment of its first pair, and then mended by any that follow.
DEVICE void note_owners(Stage& stage, Staged own) {
  const int begin = own.first_pair(), end = begin + own.length(), aligned = (begin + 3) & ~3;
#pragma unroll 1
  for (int at = aligned; at < end; at += 4) *(u32*)(stage.owner + at) = lane_index() * 0x01010101;
  __syncwarp();
#pragma unroll
  for (int i = 0; i < 3; ++i)
    if (begin + i < lesser(aligned, end)) stage.owner[begin + i] = lane_index();
  __syncwarp();
}

DEVICE void stage_pairs(Stage& stage, Staged own, int pairs, const Pairs& from,
                        const KeyOrder& order) {
  note_owners(stage, own);
  for (int base = 0; base < pairs; base += 32) {
    const int pair = base + lane_index(), owner = pair < pairs ? stage.owner[pair] : 0;
    const u32 at = __shfl_sync(ALL_LANES, own.start - own.first_pair(), owner) + pair;
    if (pair >= pairs) continue;
    async_copy(stage.keys + pair, from.keys + at);
    if constexpr (HAS_VALUES) async_copy(stage.values + pair, from.values + at);
  }
  for (int pad = own.length(); pad % V; ++pad) stage.ordered[own.first_slot() + pad] = ~(Ordered)0;
  async_copy_wait();
  for (int base = 0; base < pairs; base += 32) {
    const int pair = base + lane_index();
    const int padding = __shfl_sync(ALL_LANES, own.first_slot() - own.first_pair(),
                                    pair < pairs ? stage.owner[pair] : 0);
    if (pair < pairs) stage.ordered[pair + padding] = order(stage.keys[pair]);
  }
  __syncwarp();
}

extern "C" __global__ void __launch_bounds__(THREADS) lookback_sort_segments(Call call, Params p) {
  let_next_kernel_start();
  Stage& stage = ((Stage*)dynamic_shared())[threadIdx.x / 32];
  const Pairs array = buffer(call, p, HOME);
  bool expect_ties = false;

  // Warps take fewer than 32 segments where that would leave others idle.
  const u32 warps = gridDim.x * (THREADS / 32),
            warp = blockIdx.x * (THREADS / 32) + threadIdx.x / 32;
  const u32 share = p.step > 32 * warps ? ((u32)((p.step + 31) / 32) + warps - 1) / warps * 32
                                        : ((u32)p.step + warps - 1) / warps;
  i64 index = (i64)warp * share;
  int left = lesser<i64>(share, p.step - index);
  if (!ROWS && left > 32 && !lane_index())
    prefetch((const Start*)call.array[2], index, left, p.step);
  index += lane_index();
  const auto fetch = [&] { return lane_index() < left ? bounds_at(call, p, index) : Bounds{}; };
  Bounds bounds = fetch();

  constexpr bool CHECKS = !ROWS && !HAS_ENDS;  // or else sort_overlap.cu has, if need be
  const u32 limit = CHECKS ? warps_limit(call, p, warp, share) : 0;
  wait_for_earlier_kernel();
  if (HAS_ENDS && in_scratch<Control>(call, p.control)->refused) return;

  for (; left > 0; left -= 32, index += 32, bounds = fetch()) {
    auto [start, length] = bounds.segment();
    if constexpr (CHECKS) {
      const bool sound = bounds.within(pair_count(call, p));
      if (__any_sync(ALL_LANES, !sound)) {
        if (!sound) report_segment(call, p, BAD_BOUNDS, index, bounds);
        return;
      }
      if ((u32)bounds.end > limit) length = 0;
    }
    list_segments(call, p, {start, length > TINY ? length : 0});
    if (length > TINY) length = 0;

    // Take as many of the remaining segments as the stage holds.
    while (__any_sync(ALL_LANES, length)) {
      const u32 size = length | (length + V - 1) / V * V << 16;
      const u32 ends = warp_inclusive_scan(size, lane_index()), begins = ends - size;
      const bool taken = ends >> 16 <= SLOTS;
      const int pairs =
          __shfl_sync(ALL_LANES, ends, __popc(__ballot_sync(ALL_LANES, taken)) - 1) & 65535;
      const Staged own{start, taken ? length | (begins & 65535) << 8 | begins >> 16 << 20 : 0};
      stage_pairs(stage, own, pairs, array, p.order);

      // Counting smaller keys alone is twice as quick. Only ties make the ranks' sum fall short.
      if (!expect_ties) {
        const int due = own.length() * (own.length() - 1) / 2;
        expect_ties = warp_total(due - write_ranked<false>(stage, own, pairs, array));
        __syncwarp();
      }
      if (expect_ties) write_ranked<true>(stage, own, pairs, array);
      __syncwarp();
      if (taken) length = 0;
    }
  }
}
