// Copies the values whose flag is not zero, in one pass.
//
// Where a tile's values go depends on the flags alone. So a block reads only those before it looks
// back, and lists the positions to keep while it waits. The values then go straight from memory to
// memory, and a sector that holds none to keep is never read.
//
// Traits: Value and Flag (unsigned integers of their sizes), THREADS, BLOCKS (on a
// multiprocessor), UNROLL (values that a thread moves at a time), the three ranks, and COUNT.
#include "block/scan.cuh"
#include "core/count.cuh"
#include "core/index.cuh"
#include "core/numeric.cuh"
#include "core/vector.cuh"
#include "grid/look_back.cuh"
#include "warp/marks.cuh"

struct Params {
  i64 size;
  u64 flag_bits;  // those that make a flag non-zero, which a float's sign does not
  i64 many;       // marks in a warp, above which `list_many` is the quicker
  i64 prefetches;
  Tree tree;
  IndexMap<IN_RANK> in;
  IndexMap<FLAGS_RANK> flags;
  IndexMap<OUT_RANK> out;
};

constexpr int ITEMS = 32, WARP_ITEMS = 32 * ITEMS, TILE_ITEMS = THREADS * ITEMS, LINE_BYTES = 128;
constexpr int FEW = 4;  // values of a thread, up to which a batch of UNROLL would be mostly idle
static_assert(LINE_BYTES <= THREADS, "only a thread's first value may lie before the list");

// A bit for each of the lane's ITEMS flags. The warp's begin at `first`, and `live` of them exist.
DEVICE u32 read_flags(const Flag* flags, const Params& p, u32 first, int live) {
  u32 mask = 0;
  if (sizeof(Flag) == 1 && FLAGS_RANK == 0 && live >= WARP_ITEMS && (u64)flags % 16 == 0) {
    const auto bytes = load_vector<ITEMS / 4>((const u32*)(flags + first + ITEMS * lane_index()));
#pragma unroll
    for (int i = 0; i < ITEMS / 4; i += 2) {  // the dot products gather the bytes' top bits
      const u32 low = __dp4a(nonzero_bytes(bytes.word[i]), 0x08040201u, 0u);
      mask |= __dp4a(nonzero_bytes(bytes.word[i + 1]), 0x80402010u, low) >> 7 << 4 * i;
    }
    return mask;
  }
  // Otherwise the warp reads one lane's flags at a time, so that its reads coalesce.
  constexpr int BATCH = FLAGS_RANK || sizeof(Flag) == 8 ? 8 : 16;
#pragma unroll 1
  for (int lanes = 0; lanes < 32 && lanes * ITEMS < live; lanes += BATCH) {
    const int at = lanes * ITEMS + lane_index();
    Flag held[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; ++i)
      held[i] = at + i * ITEMS < live ? flags[p.flags((i64)(first + at) + i * ITEMS)] : 0;
#pragma unroll
    for (int i = 0; i < BATCH; ++i) {
      const u32 votes = __ballot_sync(ALL_LANES, (held[i] & (Flag)p.flag_bits) != 0);
      if (lane_index() - lanes == i) mask = votes;
    }
  }
  return mask;
}

// The values that a tile keeps. `list` has their positions from `first` on, and they go to `out`
// from position `earlier` on.
struct Kept {
  const Params& p;
  const Value* values;
  Value* out;
  const u16* list;
  u32 first, earlier;
  int count;

  // Moves number i, which may be negative, and every THREADS-th after it. Loads outside the list
  // repeat its last value, which is cheaper than leaving them out.
  template <int BATCH> DEVICE void move(int i) const {
    Value held[BATCH];
#pragma unroll
    for (int b = 0; b < BATCH; ++b) {
      const u32 at = list[lesser<u32>(i + b * THREADS, count - 1)];
      held[b] = IN_RANK ? values[p.in(first + at)] : (values + first)[at];
    }
#pragma unroll
    for (int b = 0; b < BATCH; ++b)
      if (b * THREADS < count - i && (b || i >= 0))
        out[p.out((i64)earlier + i + b * THREADS)] = held[b];
  }
};

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
lookback_selection(Call call, Params p) {
  const Value* values = (const Value*)call.array[0];
  Value* out = (Value*)call.array[2];
  const u32 first = blockIdx.x * TILE_ITEMS;
  const i64 size = count_of(call, 4, p.size);
  if (COUNT && first && first >= size) return;
  const int left = size - first, warp = threadIdx.x / 32;
  if (threadIdx.x == THREADS - 1) warm_slots(call.slots, p.tree, blockIdx.x);
  if (IN_RANK == 0 && p.prefetches && threadIdx.x == 0) prefetch(values, first, TILE_ITEMS, size);

  const int start = warp * WARP_ITEMS;
  Marks<ITEMS> marks{read_flags((const Flag*)call.array[1], p, first + start, left - start)};
  marks.tally();
  const BlockScan<u32> scan = scan_of_warps<THREADS>((u32)marks.count);

  u16* list = (u16*)dynamic_shared();
  const auto fill_list = [&] {
    u16* next = list + scan.before;
    if (marks.count <= p.many) return marks.list_few(warp, next);
    marks.list_many(warp, [&](int count) { return (next += count) - count; });
  };
  // A tile with nothing to keep need not wait.
  const bool last_tile = left <= TILE_ITEMS;
  const u32 earlier = look_back<1>(
      call.slots, call.tag, p.tree, TilePlace{blockIdx.x, 0, false, scan.total || last_tile},
      scan.total, threadIdx.x == 0, threadIdx.x, THREADS,
      [](u32 some) { return block_total<THREADS>(some); }, fill_list);
  if (last_tile && threadIdx.x == 0) *(int*)call.array[3] = earlier + scan.total;
  __syncthreads();

  // Starting a few values early makes each warp write a whole cache line.
  const int early = OUT_RANK ? 0 : (u32)(u64)(out + earlier) % LINE_BYTES / sizeof(Value);
  const Kept kept{p, values, out, list, first, earlier, (int)scan.total};
  int i = threadIdx.x - early;
#pragma unroll 1
  for (; i + FEW * THREADS < kept.count; i += UNROLL * THREADS) kept.move<UNROLL>(i);
  if (i < kept.count && kept.count) kept.move<FEW>(i);
}
