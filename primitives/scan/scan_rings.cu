// Prefix sums down the columns of dense matrices, in aligned words wherever the rows start. A word
// is V elements, which fill 16 bytes of the output.
//
// A ring of threads holds one row of a strip, a word each. Every row starts DRIFT elements further
// into a word than the one above, so the running sums turn round the ring by as much, and the input
// is never shifted. The few columns where the ring closes get wrong sums; strips overlap by more
// than that. A strip ignores the ends of rows: its column -1 is the last one of the row above.
//
// Traits: In, Out, THREADS (at most), BLOCKS (on a multiprocessor), RING (threads), GAPLESS (one
// strip has whole rows, and its tile loads as one piece), HELD (rows of a thread that wait in
// registers, not shared memory), DRIFT (the width modulo a word, as near to 0 as may be), LAG
// (elements from an input word to an output word, likewise), IN_RANK and OUT_RANK.
#include "block/lanes.cuh"
#include "block/tile_copy.cuh"
#include "core/numeric.cuh"
#include "core/packed.cuh"
#include "grid/look_back.cuh"
#include "warp/ring.cuh"

struct Params {
  i64 width, size;  // of one matrix
  i64 inclusive;
  i64 rows;   // of a ring; a multiple of BATCH
  i64 share;  // columns from one strip to the next
  i64 grain;  // a strip writes the aligned runs of this many elements that end in its share,
  i64 halo;   // and so begins this many columns before that
  i64 row_strips, strips;
  i64 ahead;  // elements to the tiles that this tile's blocks prefetch, or 0
  Tree tree;
  IndexMap<IN_RANK> in;  // from a matrix's number to its start
  IndexMap<OUT_RANK> out;
};

constexpr int V = 16 / sizeof(Out), SPAN = RING * V;
constexpr int PACK = is_same<In, Out> ? pack_of<Out> : 1, CELLS = V / PACK;
constexpr int BATCH = 4;  // rows, after which the sums have turned by whole cells
typedef Vector<In, V> Word;
typedef Choose<(PACK > 1), Packed<Out>, Accumulator<Out>> Cell;
typedef Sums<Cell, CELLS> Row;
typedef Sums<Cell, 8 / sizeof(Cell)> Piece;  // of a ring's sums, which one thread publishes
constexpr int PIECES = RING * sizeof(Row) / sizeof(Piece), IN_WARP = Ring<RING>::IN_WARP;

template <class Sum = Cell> DEVICE Sums<Sum, CELLS> terms_of(const Word& word) {
  Sums<Sum, CELLS> row;
  if constexpr (is_same<Sum, Packed<Out>>) {
    row = bit_cast<decltype(row)>(word);
  } else {
#pragma unroll
    for (int i = 0; i < V; ++i) row.at[i] = convert<Sum>(word.get(i));
  }
  return row;
}

template <class Sum> DEVICE Vector<Out, V> output_of(const Sums<Sum, CELLS>& row) {
  Vector<Out, V> word;
  if constexpr (is_same<Sum, Packed<Out>>) {
    word = bit_cast<decltype(word)>(row);
  } else {
#pragma unroll
    for (int i = 0; i < V; ++i) word.set(i, convert<Out>(row.at[i]));
  }
  return word;
}

// Where a thread's word starts, from the first column and row of its ring.
struct Walk {
  int column;  // above -V, and at most SPAN - V
  int row;     // in elements

  DEVICE int at() const { return row + column; }
  DEVICE void next(int width) {
    row += width;
    column -= DRIFT;
    if (DRIFT > 0 && column <= -V) column += SPAN;
    if (DRIFT < 0 && column > SPAN - V) column -= SPAN;
  }
};

// A thread's words, one from each row of its ring. With EDGE they may reach outside the matrix;
// that rare code is kept short by passing all words through shared memory.
struct Column {
  Ring<RING> ring;
  int rows, width;  // not counting the HELD rows at the bottom
  Walk top;
  int begin, end;  // of the matrix, as `Walk::at` counts
  In* staged;      // in shared memory: the ring's rows if GAPLESS, else this thread's words
  int pitch;       // between those
  Word held[HELD ? HELD : 1];

  DEVICE bool holds(int at, int count) const { return begin <= at && at <= end - count; }

  template <bool EDGE> DEVICE void stage(const In* in, Walk& walk, int count) const {
#pragma unroll(EDGE ? 1 : BATCH)
    for (int row = 0; row < count; ++row, walk.next(width)) {
      In* to = staged + row * pitch;
      if (!EDGE || holds(walk.at(), V)) {
        async_copy((Word*)to, (const Word*)(in + walk.at()));
        continue;
      }
      store_vector(to, Word{});
#pragma unroll 1
      for (int i = greater(begin - walk.at(), 0); i < lesser(end - walk.at(), V); ++i)
        to[i] = in[walk.at() + i];
    }
  }

  template <bool EDGE> DEVICE void load(const In* in) {
    Walk walk = top;
    if (EDGE && HELD) {
      for (int row = 0; row < rows; ++row) walk.next(width);
      stage<EDGE>(in, walk, HELD);
      async_copy_wait();
#pragma unroll
      for (int i = 0; i < HELD; ++i) held[i] = load_vector<V>(staged + i * pitch);
      async_copy_wait();  // keeps the compiler from moving those reads past the next copies
      walk = top;
    }
    stage<EDGE>(in, walk, rows);
#pragma unroll
    for (int i = 0; i < (EDGE ? 0 : HELD); ++i, walk.next(width))
      held[i] = load_vector<V>(in + walk.at());
    async_copy_wait();
  }

  // Calls `visit` with each word from the top down, and where it is.
  template <bool EDGE, class Visit> DEVICE void for_each(Visit visit) {
    constexpr int ROWS = EDGE ? 1 : BATCH;
    Walk walk = top;
#pragma unroll 1
    for (int row = 0, at = 0; row < rows + (EDGE ? HELD : 0); row += ROWS) {
      if (EDGE && HELD && row == rows) {
        at = 0;
#pragma unroll
        for (int i = 0; i < HELD; ++i) store_vector(staged + i * pitch, held[i]);
      }
#pragma unroll
      for (int i = 0; i < ROWS; ++i, at += pitch, walk.next(width))
        visit(load_vector<V>(staged + (GAPLESS ? walk.at() : at)), walk);
    }
#pragma unroll
    for (int i = 0; i < (EDGE ? 0 : HELD); ++i, walk.next(width)) {
      visit(held[i], walk);
      held[i].keep_packed();
    }
  }

  DEVICE Row turned(const Row& sums) const {
    return ring.turned<-DRIFT * (int)sizeof(Row) / V>(sums);
  }

  // It ends turned for the row below the last.
  DEVICE Row total() {
    Row sum{};
    for_each<false>([&](const Word& word, const Walk&) { sum = turned(sum + terms_of(word)); });
    return sum;
  }

  template <bool EDGE> DEVICE void store_scan(Out* out, const Params& p, Row base, u32 share) {
    // The running sum stays apart from the base where that could swallow small floats one by one.
    constexpr bool APART = is_float<Out> && !is_half<Out>;
    const u32 phase = (u32)(u64)out / sizeof(Out), last = p.grain - 1;
    Row sum = APART ? Row{} : base;
    for_each<EDGE>([&](const Word& terms, const Walk& walk) {
      const Row with = sum + terms_of(terms), own = p.inclusive ? with : sum;
      const auto word = ring.turned<LAG * (int)sizeof(Out)>(output_of(APART ? base + own : own));
      sum = turned(with);
      if (APART) base = turned(base);

      const int at = walk.at() + LAG;
      const u32 grain_end = walk.column + LAG + (~(phase + at) & last);
      if (grain_end - (u32)p.halo >= share) return;
      if (!EDGE || holds(at, V)) {
        store_word((Word16*)(out + at), bit_cast<Word16>(word));
      } else {
#pragma unroll
        for (int i = 0; i < V; ++i)
          if (holds(at + i, 1)) out[at + i] = word.get(i);
      }
    });
  }
};

// `table` has a row of sums for each ring. Afterwards a warp's last row holds the sums of the warps
// above, and its others those of its rings up to each. Row -1 holds those of the tiles above.
DEVICE void scan_table(const Call& call, const Params& p, u32 tile, u64* slots, Piece* table) {
  __syncwarp();
  for (int x = lane_index(); IN_WARP > 1 && x < PIECES; x += 32) {
    Piece* column = table + threadIdx.x / 32 * IN_WARP * PIECES + x;
    Piece sum = column[0];
#pragma unroll
    for (int ring = 1; ring < IN_WARP; ++ring)
      column[ring * PIECES] = sum = sum + column[ring * PIECES];
  }
  __syncthreads();

  const int x = threadIdx.x % PIECES, lane = threadIdx.x / PIECES, lanes = blockDim.x / PIECES;
  Piece own{}, above{};
#pragma unroll
  for (int warp = 0; warp < THREADS / 32; ++warp) {
    if (lane || warp >= blockDim.x / 32) break;
    Piece& last = table[((warp + 1) * IN_WARP - 1) * PIECES + x];
    const Piece before = own;
    own = own + last;
    last = before;
  }
  if (p.tree.leaves)
    above = look_back<4>(
        slots + x * Words<Piece>::COUNT, call.tag, p.tree, TilePlace{tile, 0, false, true}, own,
        lane == 0, lane < lanes ? lane : 1 << 20, lanes, [&](const Piece& part) {
          return sum_of_lanes<THREADS>(part, x, PIECES, lane ? 0 : lanes);
        });
  if (lane == 0) table[x - PIECES] = above;
  __syncthreads();
}

// The sums of all rows above this thread's. The two places count cells from the word in which the
// matrix's first row has the strip's first column, and so mean the same in every ring.
DEVICE Row sums_above(const Call& call, const Params& p, u32 tile, u64* slots, Cell* table,
                      const Ring<RING>& ring, const Row& own, u32 own_at, u32 wanted_at) {
  const auto cell = [&](int row, u32 at) -> Cell& {
    return (table + row * CELLS * RING)[at % CELLS * RING + at / CELLS % RING];
  };
#pragma unroll
  for (int i = 0; i < CELLS; ++i)
    if (!ring.is_spare) cell(ring.index, own_at + i) = own.at[i];
  scan_table(call, p, tile, slots, (Piece*)table);
  const int warp_first = threadIdx.x / 32 * IN_WARP;
  Row above;
#pragma unroll
  for (int i = 0; i < CELLS; ++i) {
    above.at[i] = cell(warp_first + IN_WARP - 1, wanted_at + i);
    if (ring.index > warp_first) above.at[i] = above.at[i] + cell(ring.index - 1, wanted_at + i);
    above.at[i] = cell(-1, wanted_at + i) + above.at[i];
  }
  return above;
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
lookback_scan_rings(Call call, Params p) {
  const Ring<RING> ring;
  const int rings = blockDim.x / 32 * IN_WARP, rows = p.rows, width = p.width;
  const u32 tile = blockIdx.x / (u32)p.strips, strip = blockIdx.x % (u32)p.strips;
  const u32 matrix = strip / (u32)p.row_strips;
  const int left = (strip - matrix * p.row_strips) * p.share;
  const In* in = (const In*)call.array[0] + p.in(matrix);
  Out* out = (Out*)call.array[1] + p.out(matrix);
  const i64 tile_rows = rings * rows, tile_top = tile * tile_rows * width;
  const i64 corner = tile_top + left - p.halo, first = corner + (i64)ring.index * rows * width;

  u64* slots = call.slots + (i64)strip * PIECES * Words<Piece>::COUNT;
  if (threadIdx.x < PIECES / 2) warm_slots(slots + threadIdx.x * 4, p.tree, tile);
  if (p.ahead && threadIdx.x == 0)
    prefetch(in, tile_top + p.ahead + left * tile_rows, p.share * tile_rows, p.size);

  constexpr i64 FAR = 1 << 30;
  Column column{ring, rows - HELD, width, Walk{ring.place * V - skew_of(in + first) % V, 0}};
  column.begin = greater(-first, -FAR);
  column.end = greater(lesser(p.size - first, FAR), -FAR);
  const bool at_edge =
      __any_sync(ALL_LANES, column.begin > -2 * V || column.end < rows * width + SPAN + V);

  Cell* table = (Cell*)dynamic_shared() + RING * CELLS;
  In* staged = (In*)(table + rings * RING * CELLS);
  if constexpr (GAPLESS) {
    // The words at either end of the tile have leftovers, which reach only the wrong sums.
    staged = aligned_like(in + corner, staged + V);
    const int outside = greater<i64>(-corner, 0);
    const int count = lesser(p.size - corner, tile_rows * width + p.halo) - outside;
    if (threadIdx.x < outside) staged[threadIdx.x] = In{};
    load_tile<THREADS>(staged + outside, in + corner + outside, IndexMap<0>{}, 0, count);
    column.staged = staged + ring.index * rows * width;
  } else {
    // No thread touches another's words, so this needs no barrier.
    static_assert(GAPLESS || 32 % RING == 0, "spare threads have no words");
    column.staged = staged + threadIdx.x * V;
    column.pitch = blockDim.x * V;
    at_edge ? column.load<true>(in + first) : column.load<false>(in + first);
  }

  const u32 top = column.top.column + skew_of(in + left - p.halo) % V + SPAN;
  const u32 bottom = top + SPAN - rows * DRIFT % SPAN;
  const Row base =
      sums_above(call, p, tile, slots, table, ring, column.total(), bottom / PACK, top / PACK);

  const u32 share = ring.is_spare ? 0 : lesser<int>(p.share, width - left);
  if (at_edge) column.store_scan<true>(out + first, p, base, share);
  else column.store_scan<false>(out + first, p, base, share);
}
