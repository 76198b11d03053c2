// A scan that starts afresh at each offset.
//
// Traits: INCLUSIVE, and those of tile.cuh.
#include "segmented/tile.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
lookback_segment_scan(Call call, Params p) {
  Tile tile{call, p};
  if (!tile.load()) return;

  Sum sum{};
  bool restarts = false;
  tile.along_run([&](int at) {
    const Heads heads = tile.heads_at(at);
    add_vector(sum, load_vector<V>(tile.values + at), heads);
    restarts |= heads.any();
  });
  Sum base = tile.before_run(sum, restarts, tile.count > 0);

  // A running sum of floats stays apart from the base, which could swallow small ones one by one.
  constexpr bool APART = operator_of<Sum> == OP_ADD;
  sum = APART ? Sum{} : base;
  tile.along_run([&](int at) {
    const Values terms = load_vector<V>(tile.values + at);
    const Heads heads = tile.heads_at(at);
    Values results;
#pragma unroll
    for (int i = 0; i < V; ++i) {
      const Sum without = heads[i] ? sum_of_nothing<Sum>() : sum;
      if (heads[i]) sum = base = Sum{};
      sum += convert<Sum>(terms.get(i));
      const Sum own = INCLUSIVE ? sum : without;
      results.set(i, convert<T>(APART ? base + own : own));
    }
    store_vector(tile.values + at, results);
  });

  // A tile of FEW offsets may hold elements that lie in no segment.
  int begin = 0, end = tile.count;
  if constexpr (FEW) {
    if (tile.cut.offset == 0) begin = tile.target(0);
    if (tile.cut.offset + tile.offset_count > p.segments) end = tile.target(tile.offset_count - 1);
  }
  T* const out = (T*)call.array[2];
  const T* results = tile.values + begin;
  const i64 first = tile.component * p.size + tile.cut.element + begin;
  if constexpr (OUT_RANK > 0) store_tile<THREADS>(out, p.out, first, results, end - begin);
  else store_skewed_tile<THREADS>(out + first, results, end - begin);
}
