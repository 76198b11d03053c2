// Prefix sums along a slow axis. A block takes a strip of neighbouring lines; each thread holds
// ROWS consecutive rows of V lines in registers. With strips enough to fill the GPU a block walks
// its strip from top to bottom; otherwise it takes one tile of it and looks back.
//
// Traits: In, Out, THREADS (at most), BLOCKS (on a multiprocessor), V, ROWS, IN_RANK, OUT_RANK,
// GROUPS (of V lines a thread; above 1 only where ROWS covers the line), IN_RUN and OUT_RUN (rows
// moved in one access, where that array alone has the scanned axis as its fastest), TRANSPOSE (such
// an output goes through shared memory instead), and PATCH (see `Patches`; so does this one).
#include "block/lanes.cuh"
#include "core/index.cuh"
#include "core/numeric.cuh"
#include "core/vector.cuh"
#include "grid/look_back.cuh"

// Where the arrays' fastest axes are different lines, a strip is a patch of some of each. The lines
// are numbered with the input's fastest.
struct Patches {
  i64 in_lines, out_lines;  // of the arrays
  i64 in_side, out_side;    // of a patch
  i64 minor, in_is_minor;   // patches that follow each other in one direction, and which that is
};

struct Params {
  i64 groups, length;
  i64 inclusive;
  i64 in_step, out_step;
  i64 across, lanes;  // the block's threads, over groups and over rows
  i64 strips;
  i64 halo;  // groups by which they overlap
  i64 block_rows;
  i64 ragged;  // lines of the output start anywhere in a word
  Patches patches;
  Tree tree;
  IndexMap<IN_RANK> in;
  IndexMap<OUT_RANK> out;
};

typedef Accumulator<Out> Sum;
typedef Sums<Sum, V> Row;
constexpr int BYTES = V * sizeof(Out);  // of a group's row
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
  DEVICE void store_scan(Out* to, i64 step, int rows, const Row& base, bool inclusive,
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
  static constexpr bool TABLE = TRANSPOSE && (PATCH || OUT_RANK > 1 || sizeof(Out) < 4);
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

// Which group a thread scans, and which it writes if that goes through shared memory.
struct Share {
  i64 scanned, written;
  int scanner;  // the `x` that scans the written group
  Owner writes;
};

DEVICE Share share_of(const Params& p, u32 strip, int x) {
  if (!PATCH) {
    const i64 group = strip * (p.across - p.halo) + x;
    return {group, group, x, Owner(x, p.across, p.halo, strip == 0)};
  }
  const Patches& all = p.patches;
  const u32 in_side = all.in_side, out_side = all.out_side;
  const i64 fast = strip % (u32)all.minor, slow = strip / (u32)all.minor;
  const i64 in_first = (all.in_is_minor ? fast : slow) * in_side;
  const i64 out_first = (all.in_is_minor ? slow : fast) * (out_side - p.halo);
  const auto line = [&](int i, int o) {
    const bool exists = in_first + i < all.in_lines && out_first + o < all.out_lines;
    return exists ? (out_first + o) * all.in_lines + in_first + i : p.groups;
  };
  const int i = x / out_side, o = x % out_side;
  return {line(x % in_side, x / in_side), line(i, o), o * (int)in_side + i,
          Owner(o, out_side, p.halo, out_first == 0)};
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
lookback_scan_columns(Call call, Params p) {
  const In* in = (const In*)call.array[0];
  Out* out = (Out*)call.array[1];
  const int across = p.across, lanes = p.lanes;

  if constexpr (GROUPS > 1) {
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
    const Share share = share_of(p, strip, x);
    const i64 group = share.scanned;
    const bool last_lane = lane == lanes - 1;
    const int pitch = lanes * ROWS + greater<int>(4 / sizeof(Out), 1);
    Line* lines = (Line*)dynamic_shared();
    Out* staged = (Out*)(lines + across * V * Tile::TABLE);
    for (int v = 0; Tile::TABLE && last_lane && v < V; ++v) {
      const int at = (v * across + share.scanner) * pitch;
      lines[x * V + v] = {p.out(share.written * V + v), share.written < p.groups ? at : -1};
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
        above = look_back<(WORDS < 4 ? 4 : 2)>(
            call.slots + ((i64)strip * across + x) * WORDS, call.tag, p.tree,
            TilePlace{tile, 0, false, true}, before + own, last_lane, lane, lanes,
            [&](const Row& part) { return sum_of_lanes<THREADS>(part, x, across, lanes); });
      }
      if constexpr (TRANSPOSE || PATCH) {
        column.stage_scan(staged + x * pitch + lane * ROWS, across * pitch, above + before,
                          p.inclusive);
        __syncthreads();
        if constexpr (TRANSPOSE) {
          const int count = Tile::TABLE ? across * V : lesser<i64>(across, p.groups - (group - x));
          const Tile whole{out + top, staged, lines, count, pitch, p.out(group - x), p.out(1)};
          store_lines(whole, lesser<i64>(end - top, lanes * ROWS), p.ragged);
        } else {
          const Out* from = staged + share.scanner * pitch + lane * ROWS;
          Out* to = out + p.out(share.written) + row * p.out_step;
          const int count = share.written < p.groups ? lesser<i64>(end - row, ROWS) : 0;
#pragma unroll 8
          for (int i = 0; i < count; ++i, to += p.out_step)
            if (share.writes(to)) *to = from[i];
        }
        __syncthreads();
      } else {
        column.store_scan(out + p.out(group) + row * p.out_step, p.out_step, rows, above + before,
                          p.inclusive, share.writes);
      }
      if (top + lanes * ROWS < end)
        above = above + (lanes > 1 ? share_with_lanes<THREADS>(before + own, x, last_lane) : own);
    }
  }
}
