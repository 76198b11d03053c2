// Prefix sums along a slow axis. A block takes a strip of neighbouring lines; each thread holds
// ROWS consecutive rows of V lines in registers. With strips enough to fill the GPU a block walks
// its strip from top to bottom; otherwise it takes one tile of it and looks back.
//
// Traits: In, Out, THREADS (at most), BLOCKS (on a multiprocessor), V, ROWS, IN_RANK, OUT_RANK,
// GROUPS (of V lines a thread; above 1 only where ROWS covers the line), IN_RUN and OUT_RUN (rows
// moved in one access, where that array alone has the scanned axis as its fastest), TRANSPOSE (such
// an output goes through shared memory instead), and PATCH (0, or the elements in an access to the
// output; see `Patches`).
#include "block/lanes.cuh"
#include "block/patch.cuh"
#include "core/index.cuh"
#include "core/numeric.cuh"
#include "core/vector.cuh"
#include "grid/look_back.cuh"

// Where the arrays' fastest axes differ, a strip is a patch of some lines that lie together in the
// input for each of some that do in the output, and its tiles are scanned in shared memory. The
// lines are numbered with the input's fastest.
struct Patches {
  i64 in_lines, out_lines;  // of the arrays
  i64 minor, in_is_minor;   // patches that follow each other in one direction, and which that is
  i64 lane_rows;
  i64 outs_first;           // neighbouring threads scan OUT_LINES, not IN_LINES
  SmallDivisor by_first;
  Side side[3];
  Route load, store;
};

typedef Choose<(PATCH > 0), Patches, i64> PatchesOrNone;  // to keep launches short

struct Params {
  i64 groups, length;
  i64 inclusive;
  i64 in_step, out_step;
  i64 across, lanes;  // the block's threads, over groups and over rows
  i64 strips;
  i64 halo;  // groups by which they overlap
  i64 block_rows;
  i64 ragged;  // lines of the output start anywhere in a word
  PatchesOrNone patches;
  Tree tree;
  IndexMap<IN_RANK> in;
  IndexMap<OUT_RANK> out;
};

typedef Accumulator<Out> Sum;
typedef Sums<Sum, V> Row;
constexpr int BYTES = V * sizeof(Out);  // of a group's row
constexpr int LOOKS = Words<Row>::COUNT < 4 ? 4 : 2;  // slots read at a time
constexpr int STAGED_RUN = lesser(greater<int>(4 / sizeof(Out), 1), ROWS);

struct Column {
  static constexpr int LOADS = ROWS / IN_RUN, N = V * IN_RUN;
  // A short load has a register to itself. To pack two, the compiler would wait for the first.
  Vector<In, greater<int>(N, 4 / sizeof(In))> held[LOADS];

  DEVICE void load_rows(const In* from, i64 step, int rows) {
#pragma unroll
    for (int i = 0; i < LOADS; ++i, from += step * IN_RUN) {
      held[i] = {};
      if (i * IN_RUN >= rows) continue;
      const auto loaded = load_vector<N>(from);
#pragma unroll
      for (int w = 0; w < loaded.WORDS; ++w) held[i].word[w] = loaded.word[w];
    }
  }

  // The branch also keeps the compiler from putting sums between the loads, which would then wait
  // for each other.
  DEVICE void load(const In* from, i64 step, int rows) {
    if (GROUPS == 1 && rows == ROWS) load_rows(from, step, ROWS);
    else load_rows(from, step, rows);
  }

  DEVICE Row row(int i) const {
    Row values;
#pragma unroll
    for (int v = 0; v < V; ++v) values.at[v] = convert<Sum>(held[i / IN_RUN].get(i % IN_RUN + v));
    return values;
  }

  DEVICE Row total() {
    Row sum{};
#pragma unroll
    for (int i = 0; i < ROWS; ++i) sum = sum + row(i);
#pragma unroll
    for (int i = 0; i < LOADS; ++i) held[i].keep_packed();
    return sum;
  }

  template <class Test>
  DEVICE Row store_scan(Out* to, i64 step, int rows, const Row& base, bool inclusive,
                        Test writes) const {
    Row sum{};
#pragma unroll
    for (int run = 0; run < ROWS; run += OUT_RUN, to += step * OUT_RUN) {
      Vector<Out, V * OUT_RUN> out;
#pragma unroll
      for (int i = 0; i < OUT_RUN; ++i) {
        const Row without = sum;
        sum = sum + row(run + i);
#pragma unroll
        for (int v = 0; v < V; ++v)
          out.set(i + v, convert<Out>(base.at[v] + (inclusive ? sum.at[v] : without.at[v])));
      }
      if (run < rows && writes(to)) store_vector(to, out);
    }
    return sum;
  }

  // The same into shared memory, where the group's lines lie `pitch` apart.
  DEVICE void stage_scan(Out* to, int pitch, const Row& base, bool inclusive) const {
#pragma unroll
    for (int v = 0; v < V; ++v, to += pitch) {
      Sum sum{};
#pragma unroll
      for (int run = 0; run < ROWS; run += STAGED_RUN) {
        Vector<Out, STAGED_RUN> out;
#pragma unroll
        for (int i = 0; i < STAGED_RUN; ++i) {
          const Sum without = sum;
          sum += row(run + i).at[v];
          out.set(i, convert<Out>(base.at[v] + (inclusive ? sum : without)));
        }
        store_vector(to + run, out);
      }
    }
  }
};

// Where a line lies in the output, and in shared memory.
struct alignas(16) Line {
  i64 start;
  int staged;  // or -1 for none
};

// The lines of a staged tile. Where finding one takes more than a product, a table has them.
struct Tile {
  static constexpr bool TABLE = TRANSPOSE && (OUT_RANK > 1 || sizeof(Out) < 4);
  Out* out;
  const Out* staged;
  const Line* table;
  int count, pitch;
  i64 first, step;  // of the lines in the output

  DEVICE Line line(int nth) const {
    return TABLE ? table[nth] : Line{first + nth * step, nth * pitch};
  }
};

// Calls `visit` for some places in each line, with neighbouring threads along the line.
template <class Visit>
DEVICE void in_each_line(const Tile& tile, int places, Visit visit) {
  const int line_step = blockDim.x / places, step = blockDim.x % places;
#pragma unroll 4
  for (int nth = threadIdx.x / places, at = threadIdx.x % places; nth < tile.count;) {
    const Line line = tile.line(nth);
    if (!tile.TABLE || line.staged >= 0)
      visit(tile.out + line.start, tile.staged + line.staged, at);
    at += step;
    nth += line_step + (at >= places);
    if (at >= places) at -= places;
  }
}

// Writes the tile's lines one after another. Narrow elements go in aligned words where they can.
DEVICE void store_lines(const Tile& tile, int rows, bool ragged) {
  constexpr int WORD = 16 / sizeof(Out);
  if (sizeof(Out) >= 4 || rows < 4 * WORD)
    return in_each_line(tile, rows, [](Out* to, const Out* from, int row) { to[row] = from[row]; });
  in_each_line(tile, rows / WORD, [&](Out* to, const Out* from, int word) {
    const int row = elements_to_alignment<16>(to) + word * WORD;
    if (row + WORD <= rows) store_vector(to + row, load_unaligned<WORD>(from + row));
  });
  if (!ragged && rows % WORD == 0) return;
  in_each_line(tile, WORD, [&](Out* to, const Out* from, int i) {
    if (i < elements_to_alignment<16>(to)) to[i] = from[i];
    if (i < skew_of(to + rows)) to[rows - 1 - i] = from[rows - 1 - i];
  });
}

// Writing part of a sector is slow. So where rows start anywhere, strips overlap by `halo` groups,
// and each writes the sectors that begin in its own share.
struct Owner {
  u32 owned;  // bit b: this thread writes where it is b bytes into a sector

  DEVICE Owner(int x, int across, int halo, bool is_first) {
    const auto below = [](int skew) { return (u32)(1ull << lesser<int>(skew * BYTES, 32)) - 1; };
    owned = ~below(greater(x + 1 - (across - halo), 0));
    if (halo && !is_first) owned &= below(x + 1);
  }
  DEVICE bool operator()(const Out* to) const { return owned >> (u32)(u64)to % 32 & 1; }
};

// The sums of this thread's lines over the tiles above, given this tile's in the last lane.
DEVICE Row earlier_patches(const Call& call, const Params& p, u64* slots, u32 tile, int x, int lane,
                           const Row& own) {
  const int across = p.across, lanes = p.lanes;
  return look_back<LOOKS>(
      slots, call.tag, p.tree, TilePlace{tile, 0, false, true}, own, lane == lanes - 1, lane, lanes,
      [&](const Row& part) { return sum_of_lanes<THREADS>(part, x, across, lanes); });
}

// Four rows of bytes are summed as a word, with the odd and the even ones each spread to 16 bits.
constexpr bool BYTE_RUNS = sizeof(Out) == 1 && IN_RUN == 4;
constexpr u32 EVENS = 0x00ff00ff;

DEVICE Row staged_total(Column& column) {
  if (!BYTE_RUNS) return column.total();
  u32 halves = 0;
#pragma unroll
  for (const auto& run : column.held) halves += (run.word[0] & EVENS) + (run.word[0] >> 8 & EVENS);
  return Row{{(Sum)(halves + (halves >> 16))}};
}

// Returns the column's total.
template <bool INCLUSIVE>
DEVICE Row scan_staged(const Column& column, Out* to, int step, int rows, const Row& base) {
  if (!BYTE_RUNS)
    return column.store_scan(to, step, rows, base, INCLUSIVE, [](const Out*) { return true; });
  u32 last = (u32)base.at[0] & 255;
#pragma unroll
  for (int i = 0; i < Column::LOADS; ++i) {
    const u32 even = column.held[i].word[0] & EVENS, odd = column.held[i].word[0] >> 8 & EVENS;
    const u32 odds = (last + even + odd) * 0x10001, evens = odds - odd;
    const u32 low = INCLUSIVE ? evens : evens - even, high = INCLUSIVE ? odds : evens;
    if (4 * i < rows) ((u32*)to)[i] = (low & EVENS) | (high << 8 & ~EVENS);
    last = odds >> 16;
  }
  return Row{{(Sum)(last - (u32)base.at[0])}};
}

// Calls `visit` for each ROWS rows of a staged group, from `row` to `end`.
template <class Visit>
DEVICE void down_patch(In* group, const Side& down, int row, int end, Visit visit) {
  const int step = IN_RUN > 1 ? 1 : down.pitch;
  const auto take = [&](int rows) {
    In* at = group + down.place<In>(row);
    Column column;
    column.load_rows(at, step, rows);
    visit(column, (Out*)at, step, rows);
  };
#pragma unroll 1
  for (; row + ROWS <= end; row += ROWS) take(ROWS);
  if (row < end) take(end - row);
}

DEVICE void scan_patch(const Call& call, const Params& p, u32 tile, u32 strip) {
  constexpr i64 ITEM_BYTES = sizeof(Out);  // both arrays have one type
  const Patches& all = *(const Patches*)&p.patches;
  const int ins = all.side[IN_LINES].size, outs = all.side[OUT_LINES].size, groups = ins / V * outs;
  const int tile_rows = all.side[DOWN].size, across = p.across, lanes = p.lanes;
  const i64 fast = strip % (u32)all.minor, slow = strip / (u32)all.minor;
  const i64 in_first = (all.in_is_minor ? fast : slow) * ins;
  const i64 out_first = (all.in_is_minor ? slow : fast) * (outs - p.halo);
  const int in_lines = lesser<i64>(all.in_lines - in_first, ins);
  const int out_lines = lesser<i64>(all.out_lines - out_first, outs);
  const bool carries = p.block_rows > tile_rows;

  i64 *reads = (i64*)dynamic_shared(), *writes = reads + ins + outs;
  Row* carried = (Row*)(writes + ins + outs);
  In* staged = (In*)(carried + groups * carries);
#pragma unroll 1
  for (int i = threadIdx.x; i < ins + outs; i += blockDim.x) {
    const i64 line = i < ins ? in_first + i : (out_first + i - ins) * all.in_lines;
    reads[i] = p.in(line) * ITEM_BYTES;
    writes[i] = p.out(line) * ITEM_BYTES;
  }
  const int lane = threadIdx.x / (u32)across, x = threadIdx.x - lane * across;
  u64* slots = call.slots + ((i64)strip * across + x) * Words<Row>::COUNT;
  if (lane == lanes - 1) warm_slots(slots, p.tree, tile);

  const i64 begin = tile * p.block_rows, end = lesser(p.length, begin + p.block_rows);
#pragma unroll 1
  for (i64 top = begin; top < end; top += tile_rows) {
    const int rows = lesser<i64>(end - top, tile_rows);
    const Patch<const In> source{(const In*)call.array[0] + top * p.in_step, p.in_step * ITEM_BYTES,
                                 reads, reads + ins, in_lines, rows, out_lines};
    load_patch<V * IN_RUN>(staged, source, all.load);

    // With several lanes or a look-back, each thread has one group, so all reach the barriers.
    const int row = lane * all.lane_rows, last = lesser<int>(row + all.lane_rows, rows);
#pragma unroll 1
    for (int g = x; g < groups; g += across) {
      const int far = all.by_first.divide(g), near = g - far * (all.outs_first ? outs : ins / V);
      In* group = staged + (all.outs_first ? far : near) * V * (int)all.side[IN_LINES].pitch +
                  all.side[OUT_LINES].place<In>(all.outs_first ? near : far);
      Row above = top > begin && lane < lanes ? carried[g] : Row{}, sum{};
      if (lanes > 1 || p.tree.leaves) {
        Row own{};
        down_patch(group, all.side[DOWN], row, last,
                   [&](Column& column, Out*, int, int) { own = own + staged_total(column); });
        sum = sum_of_lanes<THREADS>(own, x, across, lane);
        if (p.tree.leaves) above = earlier_patches(call, p, slots, tile, x, lane, sum + own);
      }
      down_patch(group, all.side[DOWN], row, last, [&](Column& column, Out* to, int step, int n) {
        sum = sum + (p.inclusive ? scan_staged<true>(column, to, step, n, above + sum)
                                 : scan_staged<false>(column, to, step, n, above + sum));
      });
      if (carries && lane == lanes - 1) carried[g] = above + sum;
    }

    const Patch<Out> target{(Out*)call.array[1] + top * p.out_step, p.out_step * ITEM_BYTES,
                            writes, writes + ins, in_lines, rows, out_lines};
    const Sectors owned{p.halo && out_first ? 0 : -32, p.halo ? outs - (int)p.halo : 1 << 30};
    store_patch<greater(PATCH, 1)>(target, (const Out*)staged, all.store, owned);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
lookback_scan_columns(Call call, Params p) {
  const In* in = (const In*)call.array[0];
  Out* out = (Out*)call.array[1];
  const int across = p.across, lanes = p.lanes;

  if constexpr (PATCH > 0) {
    scan_patch(call, p, blockIdx.x / (u32)p.strips, blockIdx.x % (u32)p.strips);
  } else if constexpr (GROUPS > 1) {
    const i64 first = (i64)blockIdx.x * GROUPS * across + threadIdx.x;
    Column columns[GROUPS];
#pragma unroll
    for (int g = 0; g < GROUPS; ++g)
      columns[g].load(in + p.in(first + g * across), p.in_step,
                      first + g * across < p.groups ? p.length : 0);
#pragma unroll
    for (int g = 0; g < GROUPS; ++g)
      columns[g].store_scan(out + p.out(first + g * across), p.out_step,
                            first + g * across < p.groups ? p.length : 0, Row{}, p.inclusive,
                            [](const Out*) { return true; });
  } else {
    const u32 tile = blockIdx.x / (u32)p.strips, strip = blockIdx.x % (u32)p.strips;
    const int lane = threadIdx.x / (u32)across, x = threadIdx.x - lane * across;
    const i64 group = strip * (p.across - p.halo) + x;
    const Owner writes(x, p.across, p.halo, strip == 0);
    const bool last_lane = lane == lanes - 1;
    const int pitch = lanes * ROWS + greater<int>(4 / sizeof(Out), 1);
    Line* lines = (Line*)dynamic_shared();
    Out* staged = (Out*)(lines + across * V * Tile::TABLE);
    for (int v = 0; Tile::TABLE && last_lane && v < V; ++v) {
      const int at = (v * across + x) * pitch;
      lines[x * V + v] = {p.out(group * V + v), group < p.groups ? at : -1};
    }
    if (last_lane)
      warm_slots(call.slots + ((i64)strip * across + x) * Words<Row>::COUNT, p.tree, tile);

    Row above{};
    const i64 end = lesser(p.length, (tile + 1) * p.block_rows);
    for (i64 top = tile * p.block_rows; top < end; top += lanes * ROWS) {
      const i64 row = top + lane * ROWS;
      const int rows = group < p.groups ? lesser<i64>(end - row, ROWS) : 0;
      Column column;
      column.load(in + p.in(group) + row * p.in_step, p.in_step, rows);

      const Row own = column.total();
      const Row before = lanes > 1 ? sum_of_lanes<THREADS>(own, x, across, lane) : Row{};
      if (p.tree.leaves) {
        constexpr int WORDS = Words<Row>::COUNT;
        above = look_back<LOOKS>(
            call.slots + ((i64)strip * across + x) * WORDS, call.tag, p.tree,
            TilePlace{tile, 0, false, true}, before + own, last_lane, lane, lanes,
            [&](const Row& part) { return sum_of_lanes<THREADS>(part, x, across, lanes); });
      }
      if constexpr (TRANSPOSE) {
        column.stage_scan(staged + x * pitch + lane * ROWS, across * pitch, above + before,
                          p.inclusive);
        __syncthreads();
        const int count = Tile::TABLE ? across * V : lesser<i64>(across, p.groups - (group - x));
        const Tile whole{out + top, staged, lines, count, pitch, p.out(group - x), p.out(1)};
        store_lines(whole, lesser<i64>(end - top, lanes * ROWS), p.ragged);
        __syncthreads();
      } else {
        column.store_scan(out + p.out(group) + row * p.out_step, p.out_step, rows, above + before,
                          p.inclusive, writes);
      }
      if (top + lanes * ROWS < end)
        above = above + (lanes > 1 ? share_with_lanes<THREADS>(before + own, x, last_lane) : own);
    }
  }
}
