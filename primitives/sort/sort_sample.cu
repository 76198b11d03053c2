// One block fills in the table of sort/cells.cuh from a sample of the keys. A poor sample costs
// time, never order.
//
// Traits: THREADS.
#include "block/scan.cuh"
#include "sort/cells.cuh"

constexpr int ITEMS = 16, SAMPLE = THREADS * ITEMS, OWNED = CELLS / THREADS;
constexpr int TOGETHER = 4;  // neighbours, which come with one access
constexpr u32 COMMON = SAMPLE / RADIX * 5 / 2, MOST_REPEATS = 6;
constexpr int LEAST_GROUPS = 2, SHARED_OUT = 65536 - LEAST_GROUPS * CELLS;

extern "C" __global__ void __launch_bounds__(THREADS) lookback_sort_sample(Call call, Params p) {
  struct Counts { u32 of_cell[CELLS + RADIX]; };  // and then of the second lowest digit
  u32* counts = static_shared<Counts>().of_cell;
  const u64 count = greater<i64>(pair_count(call, p), 1);
  Key key[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    // Uneven steps, so that the sample does not fall in with a period of the keys.
    const u32 nth = i * THREADS + threadIdx.x, first = nth / TOGETHER * TOGETHER;
    const u64 place = ((u64)first << 16) + (first * 0x9e3779b9 >> 16) * TOGETHER;
    const u64 at = place * count / SAMPLE >> 16;
    key[i] = ((const Key*)call.array[0])[lesser(at + nth % TOGETHER, count - 1)];
  }
  const Ordered model = p.order(*(const Key*)call.array[0]);
  Differences varying{};
  for (int cell = threadIdx.x; cell < CELLS + RADIX; cell += THREADS) counts[cell] = 0;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    varying.bits |= p.order(key[i]) ^ model;
    atomicAdd(counts + (p.order(key[i]) >> (32 - CELL_BITS)), 1);
    atomicAdd(counts + CELLS + p.order(key[i]) / RADIX % RADIX, 1);
  }
  varying = block_total<THREADS>(varying);

  const u32 first = OWNED * threadIdx.x;
  // Keys that repeat crowd the buckets. One may be common, or a cell may have too few to go round.
  bool repeats = counts[CELLS + threadIdx.x % RADIX] > COMMON;
  u32 total = 0;
  for (int i = 0; i < OWNED; ++i) {
    total += counts[first + i];
    repeats |= counts[first + i] * count / SAMPLE > MOST_REPEATS << (32 - CELL_BITS);
  }
  // Three passes are quicker than two and the groups.
  const bool pays = !__syncthreads_or(repeats) && digits_in(varying.bits) == 0b1111;
  u32 before = block_scan<THREADS, false>(total, false).before;
  for (u32 cell = first; cell < first + OWNED; ++cell) {
    const u32 begin = before * SHARED_OUT / SAMPLE;
    before += counts[cell];
    const u32 groups = before * SHARED_OUT / SAMPLE - begin + LEAST_GROUPS;
    const u32 bits = float_bits(cell << (32 - CELL_BITS) ^ (u32)p.order.flip);
    in_scratch<u32>(call, p.cells)[bits >> (32 - CELL_BITS)] =
        pays ? make_cell(bits, begin + LEAST_GROUPS * cell, lesser<u32>(groups, MOST_GROUPS)) : 0;
  }
  wait_for_earlier_kernel();
}
