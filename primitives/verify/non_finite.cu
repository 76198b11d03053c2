// Counts the infinities and NaNs among a view's first elements in C order, and finds the first.
//
// Traits: In, THREADS, RANK.
#include "core/index.cuh"
#include "core/numeric.cuh"

struct Params {
  i64 count;
  IndexMap<RANK> in;
};

struct Finding { i64 count, first; };
struct Findings { Finding of[THREADS]; };

// Arrays: the view, one that only decides the stream, and a Finding for each block.
extern "C" __global__ void __launch_bounds__(THREADS) lookback_non_finite(Call call, Params p) {
  Finding mine = {0, p.count};
  for (i64 i = (i64)blockIdx.x * THREADS + threadIdx.x; i < p.count; i += gridDim.x * THREADS) {
    // By the exponent's bits, which no compiler option can assume away.
    const u64 bits = bit_cast<u64>(convert<double>(((const In*)call.array[0])[p.in(i)]));
    if ((bits >> 52 & 0x7ff) == 0x7ff) mine = {mine.count + 1, lesser(mine.first, i)};
  }
  Findings& all = static_shared<Findings>();
  all.of[threadIdx.x] = mine;
  __syncthreads();
  if (threadIdx.x) return;
  for (int other = 1; other < THREADS; ++other)
    mine = {mine.count + all.of[other].count, lesser(mine.first, all.of[other].first)};
  ((Finding*)call.array[2])[blockIdx.x] = mine;
}
