// The total of each segment, written by the tile that has the offset at its end.
//
// A thread adds up a run of elements, and leaves each total that ends there in place of the next
// segment's first element. The totals are then gathered in the order of the output.
//
// Traits: those of tile.cuh.
#include "segmented/tile.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
lookback_segment_reduce(Call call, Params p) {
  Tile tile{call, p};
  if (!tile.load()) return;

  // A run's first total lacks what came before the run, so its vector is put off.
  constexpr int NONE = -V;
  int put_off = NONE;
  Sum sum{}, lead{};
  // Or most warps would take both ways through a vector.
  const bool is_sparse = tile.offset_count < 32;
  tile.along_run([&](int at) {
    const Values terms = load_vector<V>(tile.values + at);
    const Heads heads = tile.heads_at(at);
    if (is_sparse && !heads.any()) return (void)add_vector(sum, terms);
    if (put_off == NONE && heads.any()) put_off = at, lead = sum;
    const Values totals = add_vector(sum, terms, heads);
    if (at != put_off) store_vector(tile.values + at, totals);
  });
  sum = tile.before_run(sum, put_off != NONE, tile.offset_count > 0) + lead;
  if (put_off != NONE) {
    T* at = tile.values + put_off;
    store_vector(at, add_vector(sum, load_vector<V>(at), tile.heads_at(put_off)));
  }
  __syncthreads();

  T* const out = (T*)call.array[2];
  const i64 first = tile.component * p.segments + tile.cut.offset - 1;
  const auto write = [&](int i, bool is_empty) {
    const T total = tile.values[tile.target(i)];
    out[p.out(first + i)] = is_empty ? convert<T>(sum_of_nothing<Sum>()) : total;
  };
#pragma unroll 4
  for (int i = threadIdx.x + 1; i < tile.offset_count; i += THREADS)
    write(i, tile.offset(i - 1) == tile.offset(i));
  // The very first offset ends no segment.
  if (threadIdx.x == THREADS - 1 && tile.offset_count && tile.cut.offset)
    write(0, tile.cut.start == tile.offset(0));
}
