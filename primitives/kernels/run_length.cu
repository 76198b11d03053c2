// Run-length encoding in one pass. An element that differs from the one before is a head; it
// writes its own run's value and the length of the run that it ends.
//
// Traits: Value, THREADS, ITEMS (a thread's elements in one part, at most 64, in an odd number of
// 16-byte words), PARTS (of a tile; they take turns with one list of heads), and the three ranks.
#include "block/scan.cuh"
#include "block/tile_copy.cuh"
#include "core/numeric.cuh"
#include "grid/look_back.cuh"

struct Params {
  i64 size;
  i64 ahead;  // elements to the tile that this block prefetches, or 0
  Tree tree;
  IndexMap<IN_RANK> in;
  IndexMap<VALUES_RANK> values;
  IndexMap<LENGTHS_RANK> lengths;
};

struct Heads {
  u32 count;
  u32 latest;  // its position in the array

  DEVICE Heads operator+(const Heads& other) const {
    return {count + other.count, greater(latest, other.latest)};
  }
};

constexpr int V = 16 / sizeof(Value), PART_ITEMS = THREADS * ITEMS, TILE_ITEMS = PARTS * PART_ITEMS;
typedef Choose<(ITEMS > 32), u64, u32> Mask;

// Bit i is set where element i differs from the one before it.
DEVICE Mask find_heads(const Value* items, Value previous) {
  Mask heads = 0;
#pragma unroll
  for (int v = 0; v < ITEMS; v += V) {
    const Vector<Value, V> vector = load_vector<V>(items + v);
#pragma unroll
    for (int i = 0; i < V; ++i) {
      if (!(widen(vector.get(i)) == widen(previous))) heads |= (Mask)1 << (v + i);
      previous = vector.get(i);
    }
  }
  return heads;
}

extern "C" __global__ void __launch_bounds__(THREADS) lookback_run_length(Call call, Params p) {
  const Value* in = (const Value*)call.array[0];
  Value* run_values = (Value*)call.array[1];
  int* run_lengths = (int*)call.array[2];
  Value* tile = (Value*)dynamic_shared();
  u16* list = (u16*)(tile + TILE_ITEMS);

  const u32 first = blockIdx.x * TILE_ITEMS;
  const int count = lesser<i64>(TILE_ITEMS, p.size - first);
  const Value before_tile = first && threadIdx.x == 0 ? load_element(in + p.in(first - 1)) : Value{};
  if (p.ahead && threadIdx.x == 32) prefetch(in, first + p.ahead, TILE_ITEMS, p.size);
  load_tile<THREADS>(tile, in, p.in, first, count);

  // Mark the heads and count them.
  Mask heads[PARTS];
  u32 rank[PARTS];
  Heads in_part[PARTS], in_tile{};
#pragma unroll
  for (int part = 0; part < PARTS; ++part) {
    const int start = part * PART_ITEMS + threadIdx.x * ITEMS, live = count - start;
    Mask mask = find_heads(tile + start, start ? load_element(tile + start - 1) : before_tile);
    if (first + start == 0) mask |= 1;
    if (live < ITEMS) mask &= ((Mask)1 << greater(live, 0)) - 1;
    heads[part] = mask;
    if (part) __syncthreads();
    const BlockScan<Heads> scan =
        block_scan<THREADS>(Heads{(u32)__popcll(mask), mask ? first + start + 63 - __clzll(mask) : 0});
    rank[part] = scan.before.count;
    in_part[part] = scan.total;
    in_tile = in_tile + scan.total;
  }

  // A tile inside a long run has nothing to write, and need not wait.
  const bool last_tile = blockIdx.x == p.tree.leaves;
  Heads before = look_back<1>(call.slots, call.tag, p.tree,
                              TilePlace{blockIdx.x, 0, false, in_tile.count || last_tile}, in_tile,
                              threadIdx.x == 0, threadIdx.x, THREADS,
                              [](const Heads& some) { return block_total<THREADS>(some); });

  // List the heads, so that neighbouring threads write neighbouring runs.
#pragma unroll
  for (int part = 0; part < PARTS; ++part) {
    if (!in_part[part].count) continue;
    if (part) __syncthreads();
    u16* next = list + rank[part];
    const int start = part * PART_ITEMS + threadIdx.x * ITEMS;
#pragma unroll
    for (int low = 0; low < ITEMS; low += 32)
      for (u32 mask = heads[part] >> low; mask; mask &= mask - 1) *next++ = start + low + __ffs(mask) - 1;
    __syncthreads();

    // Starting up to 31 runs early makes every warp write whole cache lines.
#pragma unroll 4
    for (int i = threadIdx.x - before.count % 32; i < (int)in_part[part].count; i += THREADS) {
      if (i < 0) continue;
      const u32 run = before.count + i, at = list[i];
      run_values[p.values(run)] = tile[at];
      if (run) run_lengths[p.lengths(run - 1)] = i ? at - list[i - 1] : first + at - before.latest;
    }
    before = before + in_part[part];
  }

  if (last_tile && threadIdx.x == 0) {
    if (before.count) run_lengths[p.lengths(before.count - 1)] = p.size - before.latest;
    *(int*)call.array[3] = before.count;
  }
}
