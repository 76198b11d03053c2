// Writes a tile from shared memory, where it is in order of one digit, to the array.
//
// Traits: THREADS, TILE.
#pragma once
#include "sort/work.cuh"

// The pairs of a tile that have one digit.
struct alignas(8) Run {
  u32 begin;  // in the array
  u16 offset, count;
};

struct OrderedTile {
  Run runs[RADIX];
  Value values[HAS_VALUES ? TILE : 2];
  Key keys[TILE];
};

// For tiles whose runs are shorter than a warp.
DEVICE void store_pairs(const OrderedTile& tile, const Pairs& to, u32 count, const Digit& digit) {
#pragma unroll
  for (int i = 0; i < TILE / THREADS; ++i) {
    const u32 at = lesser<u32>(i * THREADS + threadIdx.x, count - 1);
    const Key key = tile.keys[at];
    const Run run = tile.runs[digit(key)];
    if (i * THREADS + threadIdx.x >= count) continue;
    to.keys[run.begin + at - run.offset] = key;
    if constexpr (HAS_VALUES) to.values[run.begin + at - run.offset] = tile.values[at];
  }
}

constexpr int PIECE_STORES = (TILE / RADIX + 63) / 32, PIECE = 32 * PIECE_STORES;

// A lane's part of one piece. `at` counts from the run's start, and may lie before it.
DEVICE void store_piece(const OrderedTile& tile, const Pairs& to, Run run, int at) {
  Key key[PIECE_STORES];
  Value value[PIECE_STORES];
#pragma unroll
  for (int i = 0; i < PIECE_STORES; ++i) {
    if ((u32)(at + 32 * i) >= run.count) continue;
    key[i] = tile.keys[run.offset + at + 32 * i];
    if constexpr (HAS_VALUES) value[i] = tile.values[run.offset + at + 32 * i];
  }
  const int position = run.begin + at;
  const Pairs piece{to.keys + position, to.values + position};
#pragma unroll
  for (int i = 0; i < PIECE_STORES; ++i) {
    if ((u32)(at + 32 * i) >= run.count) continue;
    piece.keys[32 * i] = key[i];
    if constexpr (HAS_VALUES) piece.values[32 * i] = value[i];
  }
}

// Cuts the runs into pieces at the output's cache lines, so that only a run's two ends write parts
// of sectors. Piece n of digit d falls to warp d + n, which shares out long runs and short alike.
DEVICE void store_runs(const OrderedTile& tile, const Pairs& to) {
  constexpr u32 WARPS = THREADS / 32;
  const u32 phase = (u32)(u64)to.keys / sizeof(Key);
#pragma unroll 1
  for (u32 digits = 0; digits < RADIX; digits += 32) {
    const Run own = tile.runs[digits + lane_index()];
    const u32 piece = (threadIdx.x / 32 + RADIX * WARPS - digits - lane_index()) % WARPS;
    const int first = piece * PIECE - (own.begin + phase) % 32;
    u32 left = __ballot_sync(ALL_LANES, greater(first, 0) < own.count);
    for (; left; left &= left - 1) {
      const int lane = __ffs(left) - 1;
      const Run run = tile.runs[digits + lane];
      int start = __shfl_sync(ALL_LANES, first, lane);
#pragma unroll 1
      do store_piece(tile, to, run, start + lane_index());
      while ((start += WARPS * PIECE) < run.count);
    }
  }
}
