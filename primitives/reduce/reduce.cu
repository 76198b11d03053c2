// Sums and inner products of any set of lines of any view, in one launch.
//
// A block is `across` x `lanes` x `stack` threads, the first fastest. Lanes share a line; the
// other two run over lines. The host picks the three so that a warp reads neighbouring memory.
// Where lines are too few to fill the GPU, `splits` blocks share each of them.
//
// Traits: In, Out, THREADS (at most), BLOCKS (on a multiprocessor), PRODUCT, V (elements a load),
// ALONG (they lie along one line, not across V lines), RAGGED (lines start and end anywhere within
// a vector), SHIFTED (rows of lines do), FOLD (lines in a row, where FOLD_ROWS of those are read as
// one, or 0), GROUPS and UNROLL (lines, and loads from each, in flight in a thread; several lines
// only if one batch covers them), ROW_LANES (`lanes` where `across` is 1, else 0), the ranks of
// the five maps, and COUNT (of elements, which are COUNT_UNIT of `length` each).
#include "block/lanes.cuh"
#include "core/count.cuh"
#include "core/index.cuh"
#include "core/terms.cuh"
#include "grid/slots.cuh"

struct Params {
  i64 groups;
  i64 length;  // in loads, or in elements if RAGGED
  i64 across, lanes, stack;
  SmallDivisor by_across, by_lanes;
  i64 strips, splits;
  i64 fan_in;
  i64 width;  // lines in a row, and loads that cover one, if SHIFTED
  Divisor row_groups;
  i64 outer;  // rows at either end whose loads could then reach outside the array
  i64 tail;   // rows that FOLD leaves over
  IndexMap<A_RANK> a_line;
  IndexMap<B_RANK> b_line;
  IndexMap<OUT_RANK> out_line;
  IndexMap<A_ALONG_RANK> a_along;
  IndexMap<B_ALONG_RANK> b_along;
};

typedef Accumulator<Out> Sum;
constexpr int LINES = ALONG ? 1 : V, FOLD_ROWS = 8;
typedef Sums<Sum, LINES> Row;

template <int N> using Loaded = Terms<Sum, PRODUCT, In, N>;

DEVICE u32 across_of(const Params& p) { return ROW_LANES ? 1 : p.across; }
DEVICE u32 lanes_of(const Params& p) { return ROW_LANES ? ROW_LANES : p.lanes; }

// Steps along a line, by one addition where the line has a single stride.
template <int RANK> struct Cursor {
  const IndexMap<RANK>& map;
  const In* from;
  i64 at, step;

  DEVICE Cursor(const In* line, const IndexMap<RANK>& map, i64 at, int lanes)
      : map(map), from(line), at(at), step(lanes) {
    if constexpr (RANK < 2) {
      const i64 stride = RANK ? map.axis[0].stride : V;
      from += at * stride;
      step *= stride * sizeof(In);
    }
  }

  DEVICE const In* next() {
    const In* here = RANK < 2 ? from : from + map(at);
    if constexpr (RANK < 2) from = (const In*)((const char*)from + step);
    else at += step;
    return here;
  }
};

// Adds UNROLL loads from each line, `lanes` apart, of which those within `left` exist.
template <bool WHOLE>
DEVICE void add_batch(Row (&sum)[GROUPS], const In* const (&a)[GROUPS],
                      const In* const (&b)[GROUPS], const Params& p, i64 at, int left) {
  const int lanes = lanes_of(p);
  Loaded<V> terms[GROUPS][UNROLL];
#pragma unroll
  for (int g = 0; g < GROUPS; ++g) {
    Cursor<A_ALONG_RANK> in_a(a[g], p.a_along, at, lanes);
    Cursor<B_ALONG_RANK> in_b(b[g], p.b_along, at, lanes);
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      const In *from_a = in_a.next(), *from_b = in_b.next();
      terms[g][u] = {};
      if (WHOLE || u * lanes < left) terms[g][u].load(from_a, from_b);
    }
  }
#pragma unroll
  for (int g = 0; g < GROUPS; ++g) {
    Row batch{};
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) terms[g][u].add_to(batch);
    sum[g] = sum[g] + batch;
  }
}

// The total over a line's lanes, valid in lane 0.
DEVICE Row line_total(Row part, const Params& p, int lane) {
  const int across = across_of(p), lanes = lanes_of(p);
  if (lanes == 1) return part;
  if (!ROW_LANES) return sum_of_lanes<THREADS>(part, threadIdx.x, across, lane ? 0 : lanes);
  part = warp_total(part, lanes);
  return lanes > 32 ? sum_of_lanes<THREADS>(part, threadIdx.x, 32, lane ? 0 : lanes / 32) : part;
}

// Where rows start anywhere within a vector, a thread loads the aligned vector that holds its first
// line, `skew` elements in. The plan spaces a lane's rows so that this stays the same. The rest of
// its lines are then in the next thread's sums.
DEVICE Row unshifted(const Row& sums, int skew) {
  struct Shifted { Row of_thread[THREADS + 1]; };
  Row* rows = static_shared<Shifted>().of_thread + threadIdx.x;
  rows[0] = sums;
  __syncthreads();
  Row own;
#pragma unroll
  for (int i = 0; i < LINES; ++i) own.at[i] = rows[(skew + i) / LINES].at[(skew + i) % LINES];
  return own;
}

// Adds the outer rows, an element at a time.
DEVICE void add_outer_rows(Row& sums, const In* a, const In* b, const Params& p, int lines) {
#pragma unroll 1
  for (int row = 0; row < p.outer; ++row) {
    const i64 opposite = p.length - 1 - row;
    Loaded<1> first[LINES] = {}, last[LINES] = {};
#pragma unroll
    for (int i = 0; i < LINES; ++i) {
      if (i >= lines) break;
      first[i].load(a + p.a_along(row) + i, b + p.b_along(row) + i);
      last[i].load(a + p.a_along(opposite) + i, b + p.b_along(opposite) + i);
    }
#pragma unroll
    for (int i = 0; i < LINES; ++i) sums.at[i] += first[i].term(0) + last[i].term(0);
  }
}

// Adds up the sums that belong to the same one of FOLD lines, and the rows that were left over.
// `sums` are those from `first` on.
DEVICE void store_folded(const Call& call, const Params& p, const Row& sums, i64 first) {
  constexpr int JOINED = greater<int>(FOLD, 1) * FOLD_ROWS;
  struct Joined { Sum at[JOINED]; };
  Joined& joined = static_shared<Joined>();
#pragma unroll
  for (int i = 0; i < LINES; ++i)
    if (first + i < JOINED) joined.at[first + i] = sums.at[i];
  __syncthreads();
  if ((int)threadIdx.x >= FOLD) return;
  Sum total = 0;
  for (int at = threadIdx.x; at < JOINED; at += FOLD) {
    Loaded<1> left_over{};
    const i64 where = p.length * JOINED + at;
    if (at < p.tail * FOLD)
      left_over.load((const In*)call.array[0] + where, (const In*)call.array[1] + where);
    total += joined.at[at] + left_over.term(0);
  }
  ((Out*)call.array[1 + PRODUCT])[threadIdx.x] = convert<Out>(total);
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) lookback_reduce(Call call, Params p) {
  const u32 across = across_of(p), lanes = lanes_of(p), splits = GROUPS > 1 ? 1 : p.splits;
  const u32 split = splits > 1 ? blockIdx.x / (u32)p.strips : 0,
            strip = blockIdx.x - split * (u32)p.strips;
  const u32 row = ROW_LANES ? threadIdx.x : p.by_across.divide(threadIdx.x);
  const u32 z = ROW_LANES ? row / lanes : p.by_lanes.divide(row);
  const u32 x = threadIdx.x - row * across, lane = row - z * lanes;
  const u32 layer = ROW_LANES ? THREADS / lanes : across * (u32)p.stack;
  const i64 first_group = (i64)strip * (GROUPS * layer - SHIFTED) + z * across + x;

  // Threads past the last line read it again, which spares the loads a test.
  const In *a[GROUPS], *b[GROUPS];
#pragma unroll
  for (int g = 0; g < GROUPS; ++g) {
    const i64 group = lesser(first_group + g * layer, p.groups - 1);
    a[g] = (const In*)call.array[0] + p.a_line(group);
    b[g] = (const In*)call.array[1] + p.b_line(group);
  }

  Row sum[GROUPS] = {};
  const i64 counted = count_of(call, 2 + PRODUCT, p.length, COUNT_UNIT);
  i64 length = counted;
  const int head = RAGGED ? elements_to_alignment<V * sizeof(In)>(a[0]) : 0;
  if constexpr (RAGGED) {
    a[0] += head;
    b[0] += head;
    length = (length - head) / V;
  }

  int skew = 0;
  if constexpr (SHIFTED) {
    skew = (u32)(u64)(a[0] + p.a_along(p.outer + lane)) / sizeof(In) % V;
    a[0] += p.a_along(p.outer) - skew;
    b[0] += p.b_along(p.outer) - skew;
    length -= 2 * p.outer;
  }

  const int batch = lanes * UNROLL;
  i64 at = (i64)split * batch + lane;
  if constexpr (GROUPS == 1) {
#pragma unroll 1
    for (; at + (batch - lanes) < length; at += (i64)splits * batch)
      add_batch<true>(sum, a, b, p, at, 0);
  }
  if (at < length) add_batch<false>(sum, a, b, p, at, length - at);

  if (RAGGED && split == 0) {
    const int loose = counted - length * V;
    for (int i = lane; i < loose; i += lanes) {
      const i64 where = i < head ? i - head : length * V + i - head;
      Loaded<1> term;
      term.load(a[0] + where, b[0] + where);
      term.add_to(sum[0]);
    }
  }
  int lines = LINES;
  if constexpr (SHIFTED) {
    sum[0] = unshifted(sum[0], skew);
    const bool helps_only = x == across - 1 && first_group + 1 < p.groups;
    lines = helps_only || first_group >= p.groups
                ? 0
                : lesser<i64>(p.width - p.row_groups.divide(first_group).rest * V, V);
    if (split == 0 && lane == 0)
      add_outer_rows(sum[0], a[0] + skew - p.a_along(p.outer), b[0] + skew - p.b_along(p.outer), p,
                     lines);
  }
#pragma unroll
  for (int g = 0; g < GROUPS; ++g) sum[g] = line_total(sum[g], p, lane);

  // Of every `fan_in` blocks that share a line, the last adds up the others, and so on upwards.
  if constexpr (GROUPS == 1) {
    constexpr int WORDS = Words<Row>::COUNT;
    const u32 fan_in = p.fan_in, pitch = layer * WORDS;
    u64* slots = call.slots + (first_group - (i64)strip * (layer - SHIFTED)) * WORDS;
    for (u32 index = split, count = splits; count > 1;) {
      u64* level = slots + (u64)strip * count * pitch;
      const u32 others = index % fan_in;
      if (others != fan_in - 1 && index != count - 1) {
        if (lane == 0) publish(level + (u64)index * pitch, call.tag, sum[0]);
        return;
      }
      const Row part = gather<Row, (WORDS < 4 ? 4 / WORDS : 1)>(
          call.tag, others, lane, lanes,
          [&](int j) { return level + (u64)(index - others + j) * pitch; });
      sum[0] = line_total(part, p, lane) + sum[0];
      slots += (u64)p.strips * count * pitch;
      index /= fan_in;
      count = (count - 1) / fan_in + 1;
    }
  }

  if constexpr (FOLD) {
    store_folded(call, p, sum[0], (lane ? p.groups : first_group) * LINES);
  } else {
#pragma unroll
    for (int g = 0; g < GROUPS; ++g) {
      const i64 group = first_group + g * layer;
      if (lane || group >= p.groups) break;
      Out* to = (Out*)call.array[1 + PRODUCT] + p.out_line(group);
      Vector<Out, LINES> out;
#pragma unroll
      for (int i = 0; i < LINES; ++i) {
        out.set(i, convert<Out>(sum[g].at[i]));
        if (SHIFTED && i < lines) to[i] = out.get(i);
      }
      if (!SHIFTED) store_vector(to, out);
    }
  }
}
