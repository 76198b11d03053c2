// Prefix sums along a slow axis. A block takes a strip of neighbouring lines; each thread holds
// ROWS consecutive rows of V lines in registers. With strips enough to fill the GPU a block walks
// its strip from top to bottom; otherwise it takes one tile of it and looks back.
//
// Traits: In, Out, THREADS (at most), BLOCKS (on a multiprocessor), V, ROWS, IN_RANK, OUT_RANK,
// GROUPS (of V lines a thread; above 1 only where ROWS covers the line), and IN_RUN and OUT_RUN
// (rows moved in one access, where that array alone has the scanned axis as its fastest),
// TRANSPOSE (such an output goes through shared memory instead), and HALO (groups by which strips
// overlap).
#include "block/lanes.cuh"
#include "core/index.cuh"
#include "core/numeric.cuh"
#include "core/vector.cuh"
#include "grid/look_back.cuh"

struct Params {
  i64 groups, length;
  i64 inclusive;
  i64 in_step, out_step;
  i64 across, lanes;  // the block's threads, over groups and over rows
  i64 strips;
  i64 block_rows;
  Tree tree;
  IndexMap<IN_RANK> in;
  IndexMap<OUT_RANK> out;
};

typedef Accumulator<Out> Sum;
typedef Sums<Sum, V> Row;

struct Column {
  Vector<In, V * IN_RUN> held[ROWS / IN_RUN];

  DEVICE void load(const In* from, i64 step, int rows) {
#pragma unroll
    for (int i = 0; i < ROWS / IN_RUN; ++i, from += step * IN_RUN) {
      held[i] = {};
      if (i * IN_RUN < rows) held[i] = load_vector<V * IN_RUN>(from);
    }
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
    for (int i = 0; i < ROWS / IN_RUN; ++i) held[i].keep_packed();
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
};

// Writes the tile's lines one after another. They start `pitch` apart in shared memory.
DEVICE void store_lines(Out* out, const Params& p, i64 first_line, const Out* staged, int pitch,
                        int rows) {
  const int lines = lesser(p.across, p.groups - first_line);
  const int line_step = blockDim.x / rows, row_step = blockDim.x % rows;
#pragma unroll 4
  for (int line = threadIdx.x / rows, row = threadIdx.x % rows; line < lines;) {
    out[p.out(first_line + line) + row] = staged[line * pitch + row];
    row += row_step;
    line += line_step + (row >= rows);
    if (row >= rows) row -= rows;
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
lookback_scan_columns(Call call, Params p) {
  const In* in = (const In*)call.array[0];
  Out* out = (Out*)call.array[1];
  const int across = p.across, lanes = p.lanes;
  const auto always = [](const Out*) { return true; };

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
                            always);
  } else {
    const u32 tile = blockIdx.x / (u32)p.strips, strip = blockIdx.x % (u32)p.strips;
    const int lane = threadIdx.x / (u32)across, x = threadIdx.x - lane * across;
    const i64 group = (i64)strip * (across - HALO) + x;
    const bool last_lane = lane == lanes - 1;

    // Writing part of a sector is slow. So where rows start anywhere, strips overlap, and each
    // writes the sectors that begin in its own share.
    u32 owned = 0;  // bit b: this thread writes where it is b bytes into a sector
    for (int skew = 0; skew <= HALO; ++skew)
      if ((x >= skew || strip == 0) && x - skew < across - HALO)
        owned |= 1u << skew * sizeof(Out) * V;
    const auto writes = [&](const Out* to) { return !HALO || owned >> (u32)(u64)to % 32 & 1; };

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
      if constexpr (TRANSPOSE) {
        Out* staged = (Out*)dynamic_shared();
        const int pitch = lanes * ROWS + 1;
        column.store_scan(staged + x * pitch + lane * ROWS, 1, ROWS, above + before, p.inclusive,
                          always);
        __syncthreads();
        store_lines(out + top, p, group - x, staged, pitch, lesser<i64>(end - top, lanes * ROWS));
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
