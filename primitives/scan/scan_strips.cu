// Prefix sums down columns whose rows suit no wide load, where scan_rings.cu does not serve: in
// place, padded, short or few. A tile of a strip of columns moves through shared memory in aligned
// 16-byte words, and is scanned there an element at a time.
//
// Traits: T, OP, THREADS, BLOCKS, IN_STEP (the two arrays' rows are aligned alike), GAPLESS (a tile
// is one piece of each), IN_RANK, OUT_RANK, SHORT (a tile has whole columns, several for each
// thread), and LENGTH (of such columns, if they are unrolled, or 0).
#include "block/lanes.cuh"
#include "block/tile_copy.cuh"
#include "core/column.cuh"
#include "core/packed.cuh"
#include "grid/look_back.cuh"

struct Params {
  i64 width, length;
  i64 inclusive;
  i64 in_step, out_step;
  i64 in_begin, in_end;     // the input's extent
  i64 across, lanes, rows;  // the block's threads over columns and over rows, and a thread's rows
  i64 share;                // of its columns that the next strip does not cover too
  i64 row_strips, strips;
  i64 pitch;                // in shared memory: `in_step` modulo V, so that words stay aligned
  i64 words;                // that a row can touch
  i64 ahead;                // elements to the tile that a GAPLESS block prefetches, or 0
  SmallDivisor by_words;
  Tree tree;
  IndexMap<IN_RANK> in;     // from a row's number to its start
  IndexMap<OUT_RANK> out;
};

typedef ScanSum<T, OP> Sum;
constexpr int V = 16 / sizeof(T), PACK = pack_of<T>;  // neighbouring columns share a slot

// The sum of this column over the tiles above, given `own`, this tile's, in the last lane.
template <class Value>
DEVICE Value sum_above(const Call& call, const Params& p, u32 tile, u32 strip, int x, int lane,
                       Value own) {
  if constexpr (PACK > 1 && !is_same<Value, Packed<T, OP>>) {
    typedef Unsigned<sizeof(T)> Bits;
    const int shift = x % PACK * 8 * sizeof(T);
    const Packed<T, OP> packed{warp_total((u32)convert<Bits>(own) << shift, PACK)};
    const u32 above = sum_above(call, p, tile, strip, x, lane, packed).bits >> shift;
    return OP == OP_ADD ? Value(above) : convert<Value>(bit_cast<T>((Bits)above));
  } else {
    // The next strip publishes the columns that the two have in common. The last has none.
    const bool is_last = strip % (u32)p.row_strips == p.row_strips - 1;
    const i64 column = strip * p.share + (is_last ? lesser<int>(x, p.share - 1) : x);
    const bool publisher = lane == p.lanes - 1 && x < p.share && x % PACK == 0;
    return look_back<4>(
        call.slots + column / PACK * Words<Value>::COUNT, call.tag, p.tree,
        TilePlace{tile, 0, false, true}, own, publisher, lane, p.lanes,
        [&](const Value& part) { return sum_of_lanes<THREADS>(part, x, p.across, p.lanes); });
  }
}

// The rows of a tile, and the columns of it that exist.
struct Extent { int rows, columns; };

// Copies every word that the rows touch. A thread keeps to one word of every few rows.
DEVICE void load_rows(T* staged, const T* in, const Params& p, Extent tile, bool at_edge) {
  const int first = p.by_words.divide(threadIdx.x), step = p.by_words.divide(THREADS);
  const int at = (threadIdx.x - first * (int)p.words) * V, pitch = p.pitch;
  if (SHORT && at_edge) {  // these rows are too long for a warp each
#pragma unroll 1
    for (int row = 0; row < tile.rows; ++row) {
      const T* from = in + row * p.in_step;
      T* to = staged + row * pitch;
      const int head = lesser(elements_to_alignment<16>(from), tile.columns);
      const int words = (tile.columns - head) / V, i = threadIdx.x;
      if (i < words) async_copy((Word16*)(to + head) + i, (const Word16*)(from + head) + i);
      const int loose = i + (i < head ? 0 : words * V);
      if (loose < tile.columns) to[loose] = from[loose];
    }
  } else if (at_edge) {
    for (int row = threadIdx.x / 32; row < tile.rows; row += THREADS / 32)
      for (int i = lane_index(); i < tile.columns; i += 32)
        async_copy(staged + row * pitch + i, in + row * p.in_step + i);
  } else if (first < step && at < tile.columns + V - 1) {
    const T* from = in + first * p.in_step + at;
    T* to = staged + first * pitch + at;
#pragma unroll 4
    for (int row = first; row < tile.rows; row += step) {
      async_copy((Word16*)(to - skew_of(from)), (const Word16*)((u64)from & ~15ull));
      from += step * p.in_step;
      to += step * pitch;
    }
  }
  async_copy_wait();
  __syncthreads();
}

// Writing part of a sector is slow. So where strips overlap, each begins at a sector's start.
DEVICE void store_rows(T* out, const T* staged, const Params& p, Extent tile, bool is_first) {
  const int pitch = p.pitch, share = p.share, sector = p.across - share >= 2 * V ? 31 : 0;
  const auto span_of = [&](const T* row, int& begin, int& end) {
    const int lag = ((0 - (u32)(u64)row) & sector) / sizeof(T);
    begin = is_first ? 0 : lag;
    end = lesser(share + lag, tile.columns);
  };
  int begin, end;

  const int first = p.by_words.divide(threadIdx.x), step = p.by_words.divide(THREADS);
  const int word = threadIdx.x - first * (int)p.words;
  T* to = out + first * p.out_step;
  const T* from = staged + first * pitch;
#pragma unroll 4
  for (int row = first < step ? first : tile.rows; row < tile.rows; row += step) {
    span_of(to, begin, end);
    const int at = begin + elements_to_alignment<16>(to + begin) + word * V;
    if (at + V <= end)
      store_vector(to + at, IN_STEP ? load_vector<V>(from + at) : load_unaligned<V>(from + at));
    to += step * p.out_step;
    from += step * pitch;
  }

  // Then the elements before a row's first whole word, and after its last.
  if (sector && !is_first && tile.columns == p.across) return;
  const int i = threadIdx.x % V;
  for (int row = threadIdx.x / (2 * V); row < tile.rows; row += THREADS / (2 * V)) {
    to = out + row * p.out_step;
    span_of(to, begin, end);
    const bool is_tail = threadIdx.x / V % 2;
    const int at = is_tail ? end - 1 - i : begin + i;
    const int loose = is_tail ? skew_of(to + end) : elements_to_alignment<16>(to + begin);
    if (i < loose && begin <= at && at < end) to[at] = staged[row * pitch + at];
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
lookback_scan_strips(Call call, Params p) {
  const u32 tile = blockIdx.x / (u32)p.strips, strip = blockIdx.x % (u32)p.strips;
  const u32 line = strip / (u32)p.row_strips;
  const i64 left = (strip - line * p.row_strips) * p.share, top = tile * p.lanes * p.rows;
  const int rows = LENGTH ? LENGTH : lesser(p.length - top, p.lanes * p.rows), pitch = p.pitch;
  const int columns = lesser(p.width - left, p.across);
  const i64 in_at = p.in(line) + top * p.in_step + left;
  const T* in = (const T*)call.array[0] + in_at;
  T* out = (T*)call.array[1] + p.out(line) + top * p.out_step + left;
  T* staged = GAPLESS ? aligned_like(in, dynamic_shared()) : (T*)dynamic_shared() + skew_of(in);

  if constexpr (GAPLESS) {
    if (p.ahead && threadIdx.x == 32)
      prefetch(in - top * pitch, top * pitch + p.ahead, rows * pitch, p.length * pitch);
    load_tile<THREADS>(staged, in, IndexMap<0>{}, 0, rows * pitch);
  } else {
    // Whole words could reach outside the array there.
    const i64 drop = (rows - 1) * p.in_step;
    const bool at_edge = in_at + lesser<i64>(drop, 0) - V < p.in_begin ||
                         in_at + greater<i64>(drop, 0) + columns + 2 * V > p.in_end;
    load_rows(staged, in, p, {rows, columns}, at_edge);
  }

  if constexpr (SHORT) {
#pragma unroll(LENGTH ? 2 : 1)
    for (int x = threadIdx.x; x < columns; x += THREADS)
      scan_in_place(staged + x, rows, pitch, Sum{}, p.inclusive, true);
  } else {
    const int lane = threadIdx.x / (u32)p.across, x = threadIdx.x - lane * (u32)p.across;
    const int own_rows = left + x < p.width ? lesser<int>(rows - lane * p.rows, p.rows) : 0;
    T* column = staged + lane * (int)p.rows * pitch + x;
    Sum own{};
#pragma unroll 8
    for (int row = 0; row < own_rows; ++row) own += convert<Sum>(column[row * pitch]);
    Sum base = sum_of_lanes<THREADS>(own, x, p.across, lane);
    if (p.tree.leaves) base = sum_above(call, p, tile, strip, x, lane, base + own) + base;

    scan_in_place(column, greater(own_rows, 0), pitch, base, p.inclusive,
                  top == 0 && lane == 0 && own_rows > 0);
  }

  if constexpr (GAPLESS) {
    store_skewed_tile<THREADS>(out, staged, rows * pitch);
  } else {
    __syncthreads();
    store_rows(out, staged, p, {rows, columns}, left == 0);
  }
}
