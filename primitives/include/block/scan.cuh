// Sums across a block of THREADS threads, always in the same order. All threads must call them.
#pragma once
#include "warp/scan.cuh"

template <int THREADS, class T> DEVICE T block_total(T value) {
  struct Totals { T of_warp[THREADS / 32]; };
  Totals& totals = static_shared<Totals>();
  value = warp_total(value);
  if (lane_index() == 0) totals.of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  T total = totals.of_warp[0];
#pragma unroll
  for (int warp = 1; warp < THREADS / 32; ++warp) total = total + totals.of_warp[warp];
  __syncthreads();
  return total;
}

// Both sums count from the latest restart.
template <class T> struct BlockScan {
  T before;            // of the threads before this one
  T total;             // of the whole block
  bool restart_before;
  bool restart_anywhere;
};

// Scans one value from each warp, which its last lane holds.
// A barrier must separate two calls with the same T.
template <int THREADS, bool RESTARTS = false, class T>
DEVICE BlockScan<T> scan_of_warps(const T& value, bool restarts = false) {
  struct Tails { T of_warp[THREADS / 32]; bool restarts[THREADS / 32]; };
  Tails& tails = static_shared<Tails>();
  const int own_warp = threadIdx.x / 32;
  if (lane_index() == 31) {
    tails.of_warp[own_warp] = value;
    tails.restarts[own_warp] = restarts;
  }
  __syncthreads();

  BlockScan<T> scan{};
#pragma unroll
  for (int warp = 0; warp < THREADS / 32; ++warp) {
    if (warp == own_warp) {
      scan.before = scan.total;
      scan.restart_before = scan.restart_anywhere;
    }
    const bool fresh = RESTARTS && tails.restarts[warp];
    scan.total = fresh ? tails.of_warp[warp] : scan.total + tails.of_warp[warp];
    scan.restart_anywhere |= fresh;
  }
  return scan;
}

// With RESTARTS, a thread that `restarts` keeps earlier threads' values from those after it.
template <int THREADS, bool RESTARTS, class T>
DEVICE BlockScan<T> block_scan(const T& value, bool restarts) {
  const int lane = lane_index();
  const u32 restarting = RESTARTS ? __ballot_sync(ALL_LANES, restarts) : 0;
  const T inclusive = warp_inclusive_scan(value, reach_of(restarting));
  const T in_warp = shuffle_up(inclusive, 1);
  BlockScan<T> scan = scan_of_warps<THREADS, RESTARTS>(inclusive, restarting != 0);
  if (restarting & lanes_before()) {
    scan.before = in_warp;
    scan.restart_before = true;
  } else if (lane) {
    scan.before = scan.before + in_warp;
  }
  return scan;
}
