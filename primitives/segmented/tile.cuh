// A tile of elements and offsets in shared memory, as both segmented kernels hold it.
//
// Traits: T, OP, BLOCKS (on a multiprocessor), IN_RANK, OUT_RANK, and those of cuts.cuh and
// offsets.cuh.
#pragma once
#include "block/tile_copy.cuh"
#include "core/operators.cuh"
#include "grid/look_back.cuh"
#include "segmented/cuts.cuh"
#include "segmented/offsets.cuh"
#include "warp/scan.cuh"

// The components of Warp's vectors take a block each, and follow each other in `in` and `out`.
struct Params {
  i64 size, segments, components;
  Divisor tile_items;
  i64 head_bytes;
  i64 ahead;  // a tile prefetches the one that is this many later, unless it is 0
  Tree tree;
  IndexMap<OFFSETS_RANK> offsets;
  IndexMap<IN_RANK> in;
  IndexMap<OUT_RANK> out;
};

// Each tile then reads all the offsets itself, and segment_cuts.cu does not run.
constexpr bool FEW = WEIGHT == 0;

typedef ScanSum<T, OP> Sum;
constexpr int V = 16 / sizeof(T);
typedef Vector<T, V> Values;

// A flag for each element of a vector, which is set if an offset points to it.
struct Heads {
  Vector<u8, V> flags;

  DEVICE bool operator[](int i) const { return flags.word[i / 4] & 0xffu << i % 4 * 8; }
  DEVICE bool any() const {
    u32 all = 0;
#pragma unroll
    for (const auto word : flags.word) all |= word;
    return all;
  }
};

// The sum before this lane, given those before its warp and within it.
DEVICE Sum joined(Sum outside, Sum within, u32 restarting) {
  return restarting & lanes_before() ? within : lane_index() ? outside + within : outside;
}

struct Tile {
  const Call& call;
  const Params& p;
  u32 index, component;
  Cut cut;
  int count, offset_count;
  // In shared memory. The vectors begin `skew` elements before `values`, and reach past its end,
  // to which the last offsets may point. The flags lie as the vectors do.
  u8* heads;
  T* values;
  Offset* offsets;  // unless they are FEW
  int skew;

  // Ends in a barrier, or returns false if there is nothing to do.
  DEVICE bool load() {
    index = p.components > 1 ? blockIdx.x / (u32)p.components : blockIdx.x;
    component = blockIdx.x - index * (u32)p.components;
    heads = (u8*)dynamic_shared();
    if constexpr (FEW) return load_and_cut();
    else return load_as_cut();
  }

  // Where segment_cuts.cu has said.
  DEVICE bool load_as_cut() {
    wait_for_earlier_kernel();
    const Cut* cuts = (const Cut*)call.scratch + index;
    const u32 verdict = call.slots[0] >> 32;
    cut = cuts[0];
    count = cuts[1].element - cut.element;
    offset_count = cuts[1].offset - cut.offset;
    clear_heads();  // while those loads travel
    if (verdict == (u32)call.tag - 1 || !(count || offset_count)) return false;

    load_values([&] {
      const Offset* all = (const Offset*)call.array[1];
      offsets = aligned_like(all + cut.offset, values + count + V);
      if (p.ahead && threadIdx.x == 32 && index + p.ahead < gridDim.x) {
        const Cut from = cuts[p.ahead], to = cuts[p.ahead + 1];
        prefetch((const T*)call.array[0], from.element, to.element - from.element, p.size);
        prefetch(all, from.offset, to.offset - from.offset, p.segments);
      }
      load_tile<THREADS, 1>(offsets, all, p.offsets, cut.offset, offset_count);
#pragma unroll 4
      for (int i = threadIdx.x; i < offset_count; i += THREADS) heads[skew + target(i)] = 1;
    });
    return true;
  }

  // The elements travel while the offsets are checked.
  DEVICE bool load_and_cut() {
    const Offsets all = all_offsets();
    constexpr int IN_SECTOR = 32 / sizeof(Offset);
#pragma unroll 1
    for (int i = threadIdx.x * IN_SECTOR; i <= all.last; i += THREADS * IN_SECTOR)
      prefetch_sector(&all[i]);

    const int begin = index * (u32)p.tile_items.value;
    count = lesser((int)p.size - begin, (int)p.tile_items.value);
    cut.element = begin;
    // The last tile also has the offsets that point to its end.
    const int end = begin + count + (begin + count == (int)p.size);

    struct Below { int begin, end; };  // how many offsets are
    Below& below = static_shared<Below>();
    bool is_bad;
    load_values([&] {
      if (threadIdx.x == 0) below = {all.last + 1, all.last + 1};
      clear_heads();
      __syncthreads();
      is_bad = all.has_fault([&](int i, int before, int offset) {
        if (offset < begin || before >= end) return;
        if (before < begin) below.begin = i;
        if (offset >= end) below.end = i;
        else heads[skew + offset - begin] = 1;
      });
    });
    if (is_bad && blockIdx.x == 0 && threadIdx.x == 0) all.report(call, p.size);
    cut.offset = below.begin, cut.start = all[greater(below.begin - 1, 0)];
    offset_count = below.end - below.begin;
    return !is_bad && below.end > 0 && below.begin <= all.last;
  }

  DEVICE Offsets all_offsets() const {
    return {(const Offset*)call.array[1], p.offsets, 0, (int)p.segments, (u64)p.size};
  }

  DEVICE void clear_heads() const {
#pragma unroll 1
    for (int i = threadIdx.x; i < (int)p.head_bytes / 16; i += THREADS) ((Word16*)heads)[i] = {};
  }

  template <class Work> DEVICE void load_values(Work meanwhile) {
    const T* in = (const T*)call.array[0];
    const i64 first = component * p.size + cut.element;
    const T* like = IN_RANK ? nullptr : in + first;
    skew = skew_of(like);
    values = aligned_like(like, heads + p.head_bytes + 16);
    load_tile<THREADS>(values, in, p.in, first, count, [&] {
      if (threadIdx.x == THREADS - 1) warm_slots(slots(), p.tree, index);
      pad();
      meanwhile();
    });
  }

  DEVICE u64* slots() const { return call.slots + VERDICT_SLOTS + component * Words<Sum>::COUNT; }
  DEVICE Offset offset(int i) const { return FEW ? all_offsets()[cut.offset + i] : offsets[i]; }
  // Where in `values` the tile's offset i points.
  DEVICE int target(int i) const { return (u32)offset(i) - (u32)cut.element; }
  DEVICE int vectors() const { return (u32)(skew + count) / V + 1; }
  DEVICE Heads heads_at(int at) const { return {load_vector<V>(heads + skew + at)}; }

  DEVICE void pad() const {
    const T neutral = padding<Sum, T, 1>().get(0);
    const int i = threadIdx.x;
    if (i < skew) values[i - skew] = neutral;
    if (skew + count + i < vectors() * V) values[count + i] = neutral;
  }

  // Calls `visit` with the place in `values` of each vector in this thread's run. The runs have an
  // odd length, so that threads start in different banks.
  template <class Visit> DEVICE void along_run(Visit visit) const {
    const int steps = (vectors() + THREADS - 1u) / THREADS | 1, first = threadIdx.x * steps;
    const int end = lesser(first + steps, vectors()) * V - skew;
#pragma unroll 1
    for (int at = first * V - skew; at < end; at += V) visit(at);
  }

  // The sum of what lies before this thread's run, in the segment that runs into it. `own` counts
  // from the run's last head, if it `restarts`. Unless the result is `needed`, no block waits.
  DEVICE Sum before_run(Sum own, bool restarts, bool needed) const {
    // Short segments are bound by instructions, so one warp does all that is not a thread's own.
    constexpr int WARPS = THREADS / 32;
    struct Tails { Sum sum[WARPS]; bool restarts[WARPS]; };
    Tails& tails = static_shared<Tails>();
    const int lane = lane_index(), warp = threadIdx.x / 32;
    const u32 restarting = __ballot_sync(ALL_LANES, restarts);
    const Sum in_warp = warp_inclusive_scan(own, reach_of(restarting));
    if (lane == 31) tails.sum[warp] = in_warp, tails.restarts[warp] = restarting;
    const Sum before = shuffle_up(in_warp, 1);
    __syncthreads();
    if (warp == 0) {
      const u32 fresh = __ballot_sync(ALL_LANES, lane < WARPS && tails.restarts[lane]);
      const Sum tail = warp_inclusive_scan(lane < WARPS ? tails.sum[lane] : Sum{}, reach_of(fresh));
      const i64 began = place_of(cut.offset - 1, cut.start);
      const u32 first = cut.offset ? p.tile_items.divide(began).whole : index;
      const TilePlace place{index, first, offset_count > 0, needed};
      const Sum earlier = look_back<1>(slots(), call.tag, p.tree, place, tail, lane == WARPS - 1,
                                       lane, 32, [](const Sum& part) { return warp_total(part); });
      const Sum base = joined(earlier, shuffle_up(tail, 1), fresh);
      if (lane < WARPS) tails.sum[lane] = base;
    }
    __syncthreads();
    return joined(tails.sum[warp], before, restarting);
  }
};

// Adds a vector to `sum`, which starts afresh at each head. Returns its value before each element.
DEVICE Values add_vector(Sum& sum, const Values& terms, const Heads& heads = {}) {
  Values before;
#pragma unroll
  for (int i = 0; i < V; ++i) {
    before.set(i, convert<T>(sum));
    sum = (heads[i] ? Sum{} : sum) + convert<Sum>(terms.get(i));
  }
  return before;
}
