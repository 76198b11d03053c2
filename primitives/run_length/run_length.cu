// Run-length encoding in one pass. An element that differs from the one before is a head; it
// writes its own run's value and the length of the run that it ends.
//
// A tile waits in shared memory for the count of earlier runs, so speed depends on how much of the
// array that memory can hold. Hence the short lists of heads, which a warp fills in rounds.
//
// Traits: Value, THREADS, ITEMS (a thread's elements in one part, at most 64, in an odd number of
// 16-byte words), PARTS (of a warp's share), LIST (heads in a warp's list), UNROLL (runs that a
// lane writes at a time), PHASE (elements from a multiple of 16 bytes to a dense input), the three
// ranks, and COUNT.
#include "block/scan.cuh"
#include "block/tile_copy.cuh"
#include "core/count.cuh"
#include "core/numeric.cuh"
#include "grid/look_back.cuh"
#include "warp/marks.cuh"

struct Params {
  i64 size;
  i64 many;  // heads in a part, above which `list_many` is the quicker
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
typedef Marks<ITEMS>::Mask Mask;

// Bit i is set where element i of the reader's vector differs from the one before it. `earlier` is
// the word that ends in the element before the vector.
template <class Reader> DEVICE u32 narrow_heads(const Reader& reader, u32& earlier) {
  u32 flags[2] = {};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    u32 word = reader.word(i * V / 4);
    if (is_same<Value, bool>) word = nonzero_bytes(word);
    const u32 shifted = __funnelshift_r(earlier, word, 32 - 8 * sizeof(Value));
    if (sizeof(Value) == 1)  // the dot product gathers the bytes' top bits
      flags[i / 2] = __dp4a(nonzero_bytes(word ^ shifted), 0x08040201u << i % 2 * 4, flags[i / 2]);
    else
      flags[0] += unequal_pairs<Value>(word, shifted) << 2 * i;
    earlier = word;
  }
  return sizeof(Value) == 1 ? (flags[0] + (flags[1] << 8)) >> 7 : (flags[0] | flags[0] >> 15) & 255;
}

// The same for a thread's ITEMS elements.
template <class T> DEVICE Mask find_heads(const T* items, T previous) {
  Mask heads = 0;
  TileReader<T, V, PHASE> reader(items);
  u32 earlier = (u32)bit_cast<Unsigned<sizeof(T)>>(previous)
                << (is_same<T, bool> ? 31 : sizeof(T) == 1 ? 24 : 16);
#pragma unroll
  for (int v = 0; v < ITEMS; v += V) {
    reader.advance(reader.take());
    if constexpr (sizeof(T) < 4) {
      heads |= (Mask)narrow_heads(reader, earlier) << v;
    } else {
#pragma unroll
      for (int i = 0; i < V; ++i) {
        if (!(reader.get(i) == previous)) heads |= (Mask)1 << (v + i);
        previous = reader.get(i);
      }
    }
  }
  return heads;
}

// Writes the runs that begin in one warp's share of a tile. It lists their heads in order first,
// so that neighbouring lanes write neighbouring runs.
struct RunWriter {
  const Call& call;
  const Params& p;
  const Value* share;
  u32 first;  // the share's position in the array
  u16* list;
  int listed;
  Heads before;

  DEVICE bool has_room(int count) const { return listed + count <= LIST; }

  // For heads that fit the list.
  DEVICE void list_few(const Marks<ITEMS>& marks, int part) {
    marks.list_few(part, list + listed);
    listed += marks.count;
  }

  // For any number, since a quarter of the part always fits the list.
  DEVICE void list_many(const Marks<ITEMS>& marks, int part) {
    static_assert(8 * ITEMS <= LIST, "the list is too short");
    marks.list_many(part, [&](int count) {
      if (!has_room(count)) write_list();
      u16* room = list + listed;
      listed += count;
      return room;
    });
  }

  DEVICE void add(const Marks<ITEMS>& marks, int part) {
    if (marks.count > lesser<int>(p.many, LIST)) return list_many(marks, part);
    if (!has_room(marks.count)) write_list();
    list_few(marks, part);
  }

  // A head writes its run's value, and the length of the run before it.
  DEVICE void write_list() {
    Value* values = (Value*)call.array[1];
    int* lengths = (int*)call.array[2];
    __syncwarp();
    const u32 first_head = first + list[0];
    // Starting a few runs early makes the warp write whole sectors.
#pragma unroll 1
    for (int i = lane_index() - before.count % SECTOR_RUNS; i < listed; i += 32 * UNROLL) {
      Value value[UNROLL];
      int length[UNROLL];
#pragma unroll
      for (int u = 0; u < UNROLL; ++u) {
        const int j = lesser<u32>(i + 32 * u, listed - 1);
        value[u] = share[list[j]];
        length[u] = list[j] - list[j - 1];
      }
      if (i == 0) length[0] = first_head - before.latest;
      const i64 run = (i64)before.count + i;
#pragma unroll
      for (int u = 0; u < UNROLL; ++u) {
        if ((u32)(i + 32 * u) >= listed) continue;
        values[p.values(run + 32 * u)] = value[u];
        if (u || run) lengths[p.lengths(run + 32 * u - 1)] = length[u];
      }
    }
    before = {before.count + listed, first + list[listed - 1]};
    listed = 0;
    __syncwarp();
  }
};

extern "C" __global__ void __launch_bounds__(THREADS, 2)
lookback_run_length(Call call, Params p) {
  const Value* in = (const Value*)call.array[0];
  Value* tile = (Value*)dynamic_shared() + PHASE;
  const u32 first = blockIdx.x * TILE_ITEMS;
  const i64 size = count_of(call, 4, p.size);
  if (COUNT && first && first >= size) return;
  const int count = lesser<i64>(TILE_ITEMS, size - first), warp = threadIdx.x / 32;
  const Value before_tile =
      first && threadIdx.x == 0 ? load_element(in + p.in(first - 1)) : Value{};
  if (threadIdx.x == THREADS - 1) warm_slots(call.slots, p.tree, blockIdx.x);
  load_tile<THREADS>(tile, in, p.in, first, count);

  // Mark the heads and count them.
  const auto start_of = [&](int part) { return (warp * PARTS + part) * 32 * ITEMS; };
  Marks<ITEMS> marks[PARTS];
  Heads own{};
#pragma unroll
  for (int part = 0; part < PARTS; ++part) {
    const int start = start_of(part) + lane_index() * ITEMS, live = count - start;
    Mask mask = find_heads(tile + start, start ? load_element(tile + start - 1) : before_tile);
    if (first + start == 0) mask |= 1;
    if (live < ITEMS) mask &= ((Mask)1 << greater(live, 0)) - 1;
    marks[part] = {mask};
    if (mask) own = own + Heads{(u32)__popcll(mask), first + start + 63 - __clzll(mask)};
  }
  own = warp_total(own);
  const BlockScan<Heads> scan = scan_of_warps<THREADS>(own);

  // The parts that fit the list are put there during the wait.
  struct Lists { u16 of_warp[WARPS][2 + LIST]; };  // a list's entry -1 is read, but not used
  u16* list = static_shared<Lists>().of_warp[warp] + 2;
  RunWriter writer{call, p, tile + start_of(0), first + start_of(0), list};
  int early = own.count ? 0 : PARTS;
  const auto list_early = [&] {
    if (early) return;
#pragma unroll
    for (int part = 0; part < PARTS; ++part) marks[part].tally();
#pragma unroll
    for (int part = 0; part < PARTS; ++part)
      if (early == part && writer.has_room(marks[part].count))
        writer.list_few(marks[part], early++);
  };

  // A tile inside a long run has nothing to write, and need not wait.
  const bool last_tile = COUNT ? first + TILE_ITEMS >= size : blockIdx.x == p.tree.leaves;
  const Heads earlier = look_back<1>(
      call.slots, call.tag, p.tree, TilePlace{blockIdx.x, 0, false, scan.total.count || last_tile},
      scan.total, threadIdx.x == 0, threadIdx.x, THREADS,
      [](const Heads& some) { return block_total<THREADS>(some); }, list_early);

  writer.before = earlier + scan.before;
#pragma unroll 1
  for (int part = early; part < PARTS; ++part) {
    // An index that is no constant would move them all to local memory.
    Marks<ITEMS> next = marks[0];
#pragma unroll
    for (int i = 1; i < PARTS; ++i)
      if (i == part) next = marks[i];
    writer.add(next, part);
  }
  if (writer.listed) writer.write_list();

  const Heads before = writer.before;
  if (last_tile && threadIdx.x == THREADS - 1) {
    if (before.count) ((int*)call.array[2])[p.lengths(before.count - 1)] = size - before.latest;
    *(int*)call.array[3] = before.count;
  }
}
