// One read of the keys of the long segments: counts every digit, notes which bits vary, and
// describes each tile for the passes.
//
// Floats that may be sorted in groups get two launches, of which one is nearly always idle. The
// first counts what sort/groups.cuh needs, and the second the keys' own digits if that says no.
//
// Traits: THREADS, COPIES (of each counter, which lanes take in turn to avoid each other's banks),
// OF_CELLS (it is the first of those two), and those of sort/groups.cuh.
#include "core/vector.cuh"
#include "sort/groups.cuh"

constexpr int PLACES = OF_CELLS ? 3 : DIGITS, BINS = PLACES * RADIX;
constexpr int V = 16 / sizeof(Key), UNROLL = 4;

DEVICE u32* shared_cells() { return (u32*)dynamic_shared() + BINS * COPIES; }

// Adds keys [begin, end) to one segment's histogram. Returns their differences from `model`.
DEVICE Ordered count_keys(const Key* keys, u32 begin, u32 end, Ordered model, const KeyOrder& order,
                          u32* histogram) {
  u32* counters = (u32*)dynamic_shared();
  // The first keys travel while many copies are cleared.
  if (COPIES > 1 && threadIdx.x == 0) prefetch(keys, begin, THREADS * UNROLL * V, end);
  for (int i = threadIdx.x; i < BINS * COPIES; i += THREADS) counters[i] = 0;
  __syncthreads();

  Ordered varying = 0;
  u32* own = counters + threadIdx.x % COPIES;
  // In bytes, or the compiler spends four instructions on each address.
  const auto count = [&](int place, u32 word, int byte) {
    const u32 offset = __byte_perm(word, 0, 0x4440 + byte) * (4 * COPIES);
    atomicAdd((u32*)((char*)own + offset) + place * RADIX * COPIES, 1);
  };
  // The digits to count. A look-up cannot pass a count, so those of a vector go first.
  const auto digits_of = [&](Key key) -> Ordered {
    if (!OF_CELLS) return order(key);
    const u32 bits = canonical_float(key);
    return __byte_perm(spread(cell_of(shared_cells(), bits), bits), bits, 0x532);
  };
  const auto add = [&](Ordered digits) {
    varying |= digits ^ model;
#pragma unroll
    for (int place = 0; place < PLACES; ++place) count(place, digits >> place / 4 * 32, place % 4);
  };
  const u32 head = lesser<u32>(elements_to_alignment<16>(keys + begin), end - begin);
  const u32 vectors = (end - begin - head) / V, loose = end - begin - vectors * V;
  for (u32 first = threadIdx.x; first < vectors; first += THREADS * UNROLL) {
    Vector<Key, V> held[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; ++u)
      if (first + u * THREADS < vectors)
        held[u] = load_vector<V>(keys + begin + head + (first + u * THREADS) * V);
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      if (first + u * THREADS >= vectors) break;
      Ordered digits[V];
#pragma unroll
      for (int i = 0; i < V; ++i) digits[i] = digits_of(held[u].get(i));
#pragma unroll
      for (int i = 0; i < V; ++i) add(digits[i]);
    }
  }
  if (threadIdx.x < loose)
    add(digits_of(keys[begin + threadIdx.x + (threadIdx.x < head ? 0 : vectors * V)]));
  __syncthreads();

  if (FLAT) wait_for_earlier_kernel();
  for (int bin = threadIdx.x; bin < BINS; bin += THREADS) {
    u32 total = 0;
#pragma unroll
    for (int copy = 0; copy < COPIES; ++copy)
      total += counters[bin * COPIES + (copy + bin) % COPIES];
    if (total) atomicAdd(histogram + bin, total);
  }
  __syncthreads();
  return varying;
}

extern "C" __global__ void __launch_bounds__(THREADS) lookback_sort_histogram(Call call, Params p) {
  // Before a flat sort's histogram come only kernels that leave the keys alone.
  if (!FLAT) wait_for_earlier_kernel();
  Control* control = in_scratch<Control>(call, p.control);
  const Key* keys = (const Key*)call.array[0];
  u32* histograms = in_scratch<u32>(call, p.histograms);
  Ordered varying = 0;

  if constexpr (FLAT) {
    // Later launches read the route early, so it must be zero before they can start.
    if (MAY_GROUP && blockIdx.x == 0 && threadIdx.x == THREADS - 1) {
      store_relaxed(&control->route, 0u);
      __threadfence();
    }
    if constexpr (MAY_GROUP && FLOAT_KEYS) {
      wait_for_earlier_kernel();
      if (OF_CELLS ? !has_cells(call, p) : leaves_groups(call, p)) return;
    }
    if constexpr (OF_CELLS) {
      copy_cells(shared_cells(), call, p);
      histograms += GROUP_PLACE * RADIX;
    }
    // `step` is a block's share of the keys.
    const i64 count = pair_count(call, p);
    const i64 begin = COUNT ? lesser(blockIdx.x * p.step, count) : blockIdx.x * p.step;
    const i64 end = lesser(begin + p.step, count);
    varying = count_keys(keys, begin, end, p.order(keys[0]), p.order, histograms);
    if (OF_CELLS) return;
  } else {
    const LongSegment* list = in_scratch<LongSegment>(call, p.long_ones);
    const u32 segments = control->long_segments >> 40;
    if (!segments) return;
    const LongSegment last = list[segments - 1];
    const u32 tiles = last.first_tile + tiles_in(last.length);
    if (blockIdx.x == 0 && threadIdx.x == 0) control->tiles = tiles;

    // Each block takes an equal range of tiles, and finds the segment that it begins in.
    u32 tile = (u64)tiles * blockIdx.x / gridDim.x, index = 0;
    const u32 end_tile = (u64)tiles * (blockIdx.x + 1) / gridDim.x;
    for (u32 jump = 1u << (31 - __clz(segments)); jump && tile < end_tile; jump /= 2)
      if (index + jump < segments && list[index + jump].first_tile <= tile) index += jump;

    for (; tile < end_tile; ++index) {
      const LongSegment segment = list[index];
      const u32 from = tile - segment.first_tile;
      const u32 to = lesser<u32>(end_tile - segment.first_tile, tiles_in(segment.length));
      for (u32 nth = from + threadIdx.x; nth < to; nth += THREADS)
        in_scratch<Tile>(call, p.tiles)[segment.first_tile + nth] = {
            segment.start + nth * TILE, lesser<u32>(segment.length - nth * TILE, TILE), index,
            nth == 0};
      varying |= count_keys(keys + segment.start, from * TILE, lesser(to * TILE, segment.length),
                            p.order(keys[segment.start]), p.order, histograms + (u64)index * BINS);
      tile += to - from;
    }
  }

  // Only whether a digit varies matters.
  u64 found = 0;
#pragma unroll
  for (int place = 0; place < DIGITS; ++place)
    if (__syncthreads_or((u32)(varying >> 8 * place) & 255)) found |= 255ull << 8 * place;
  if (threadIdx.x == 0 && found) atomicOr(&control->varying, found);
}
