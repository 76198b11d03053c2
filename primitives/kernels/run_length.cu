// Run-length encoding in one pass. An element that differs from the one before is a head; it
// writes its own run's value and the length of the run that it ends.
//
// A tile waits in shared memory for the count of earlier runs, so speed depends on how much of the
// array that memory can hold. Hence the short lists of heads, which a warp fills in rounds.
//
// Traits: Value, THREADS, ITEMS (a thread's elements in one part, at most 64, in an odd number of
// 16-byte words), PARTS (of a warp's share), LIST (heads in a warp's list), PHASE (elements from a
// multiple of 16 bytes to a dense input), and the three ranks.
#include "block/scan.cuh"
#include "block/tile_copy.cuh"
#include "core/numeric.cuh"
#include "grid/look_back.cuh"

struct Params {
  i64 size;
  i64 dense;  // heads in a warp's part above which listing them does not pay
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

constexpr int V = 16 / sizeof(Value), WARPS = THREADS / 32, TILE_ITEMS = THREADS * PARTS * ITEMS;
constexpr u32 SECTOR_RUNS = sizeof(Value) < 4 ? 32 / sizeof(Value) : 8;
typedef Choose<(ITEMS > 32), u64, u32> Mask;

DEVICE u32 nonzero_bytes(u32 word) {
  return (((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) & 0x80808080;
}

// Bit i is set where element i differs from the one before it.
DEVICE Mask find_heads(const Value* items, Value previous) {
  Mask heads = 0;
  TileReader<Value, V, PHASE> reader(items);
  u32 earlier = (u32)bit_cast<Unsigned<sizeof(Value)>>(previous) << 24;
#pragma unroll
  for (int v = 0; v < ITEMS; v += V) {
    reader.advance(reader.take());
    if constexpr (sizeof(Value) == 1) {
      // Four at a time. The product gathers the top bits of the four bytes.
#pragma unroll
      for (int i = 0; i < V; i += 4) {
        const u32 word = is_same<Value, bool> ? nonzero_bytes(reader.word(i)) >> 7 : reader.word(i);
        heads |= (Mask)(nonzero_bytes(word ^ __funnelshift_r(earlier, word, 24)) * 0x204081 >> 28)
                 << (v + i);
        earlier = word;
      }
    } else {
#pragma unroll
      for (int i = 0; i < V; ++i) {
        if (!(widen(reader.get(i)) == widen(previous))) heads |= (Mask)1 << (v + i);
        previous = reader.get(i);
      }
    }
  }
  return heads;
}

// Writes a run's value, and the length of the run before it.
DEVICE void write_head(const Call& call, const Params& p, u32 run, Value value, u32 length) {
  ((Value*)call.array[1])[p.values(run)] = value;
  if (run) ((int*)call.array[2])[p.lengths(run - 1)] = length;
}

// Writes the runs whose heads a warp's lanes have marked in `part`, which begins at position
// `first` of the array, and moves `before` past them.
DEVICE void write_runs(const Call& call, const Params& p, const Value* part, u32 first, Mask heads,
                       Heads& before) {
  struct Lists { u16 of_warp[WARPS][LIST]; };
  u16* list = static_shared<Lists>().of_warp[threadIdx.x / 32];
  if (!__any_sync(ALL_LANES, heads != 0)) return;
  int rank = warp_inclusive_scan(__popcll(heads), lane_index());
  int left = __shfl_sync(ALL_LANES, rank, 31);
  rank -= __popcll(heads);

  u32 halves[] = {(u32)heads, (u32)((u64)heads >> 32)};
  if (left > p.dense) {
    // The whole warp takes each mask in turn, a lane to a bit.
#pragma unroll 2
    for (int source = 0; source < 32; ++source) {
#pragma unroll
      for (int half = 0; half * 32 < ITEMS; ++half) {
        const u32 mask = __shfl_sync(ALL_LANES, halves[half], source),
                  lower = mask & lanes_before();
        const u32 start = source * ITEMS + 32 * half, at = start + lane_index();
        const u32 previous = lower ? first + start + 31 - __clz(lower) : before.latest;
        if (mask >> lane_index() & 1)
          write_head(call, p, before.count + __popc(lower), part[at], first + at - previous);
        if (mask) before = {before.count + __popc(mask), first + start + 31 - __clz(mask)};
      }
    }
    return;
  }

  for (; left > 0; left -= LIST, rank -= LIST) {
    // List the heads, so that neighbouring lanes write neighbouring runs.
#pragma unroll
    for (int half = 0; half * 32 < ITEMS; ++half)
      for (u32& mask = halves[half]; mask && rank < LIST; mask &= mask - 1)
        list[rank++] = lane_index() * ITEMS + 32 * half + __ffs(mask) - 1;
    __syncwarp();

    // Starting a few runs early makes the warp write whole sectors.
    const int listed = lesser(left, LIST);
#pragma unroll 2
    for (int i = lane_index() - before.count % SECTOR_RUNS; i < listed; i += 32) {
      if (i < 0) continue;
      const u32 at = list[i];
      write_head(call, p, before.count + i, part[at],
                 i ? at - list[i - 1] : first + at - before.latest);
    }
    before = {before.count + listed, first + list[listed - 1]};
    __syncwarp();
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) lookback_run_length(Call call, Params p) {
  const Value* in = (const Value*)call.array[0];
  Value* tile = (Value*)dynamic_shared() + PHASE;
  const u32 first = blockIdx.x * TILE_ITEMS;
  const int count = lesser<i64>(TILE_ITEMS, p.size - first), warp = threadIdx.x / 32;
  const Value before_tile =
      first && threadIdx.x == 0 ? load_element(in + p.in(first - 1)) : Value{};
  if (threadIdx.x == THREADS - 1) warm_slots(call.slots, p.tree, blockIdx.x);
  load_tile<THREADS>(tile, in, p.in, first, count);

  // Mark the heads and count them.
  const auto start_of = [&](int part) { return (warp * PARTS + part) * 32 * ITEMS; };
  Mask heads[PARTS];
  Heads own{};
#pragma unroll
  for (int part = 0; part < PARTS; ++part) {
    const int start = start_of(part) + lane_index() * ITEMS, live = count - start;
    Mask mask = find_heads(tile + start, start ? load_element(tile + start - 1) : before_tile);
    if (first + start == 0) mask |= 1;
    if (live < ITEMS) mask &= ((Mask)1 << greater(live, 0)) - 1;
    heads[part] = mask;
    if (mask) own = own + Heads{(u32)__popcll(mask), first + start + 63 - __clzll(mask)};
  }
  const BlockScan<Heads> scan = scan_of_warps<THREADS>(warp_total(own));

  // A tile inside a long run has nothing to write, and need not wait.
  const bool last_tile = blockIdx.x == p.tree.leaves;
  const Heads earlier = look_back<1>(
      call.slots, call.tag, p.tree, TilePlace{blockIdx.x, 0, false, scan.total.count || last_tile},
      scan.total, threadIdx.x == 0, threadIdx.x, THREADS,
      [](const Heads& some) { return block_total<THREADS>(some); });

  Heads before = earlier + scan.before;
#pragma unroll
  for (int part = 0; part < PARTS; ++part)
    write_runs(call, p, tile + start_of(part), first + start_of(part), heads[part], before);

  if (last_tile && threadIdx.x == THREADS - 1) {
    if (before.count) ((int*)call.array[2])[p.lengths(before.count - 1)] = p.size - before.latest;
    *(int*)call.array[3] = before.count;
  }
}
