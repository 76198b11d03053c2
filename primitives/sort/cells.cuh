// Float keys crowd their top digits, so two others are made for them. The keys are cut into CELLS
// by their top bits. Each cell gets a number of the 2^16 groups that follows its share of a sample,
// and spreads its keys evenly over those. A later key is never in an earlier group.
//
// The passes are bound by the logic unit. So the table goes by a key's own bits, as
// `canonical_float` leaves them, and the order lies in the sign of a cell's slope.
#pragma once
#include "sort/work.cuh"

constexpr int CELL_BITS = 11, CELLS = 1 << CELL_BITS, MOST_GROUPS = 32767;  // of a cell
constexpr int FINE_SHIFT = 17 - CELL_BITS;  // to the 15 bits that say where in its cell a key lies
constexpr u32 IN_CELL = ~0u >> CELL_BITS;

// The first cell is zero if the sample has shown that groups would not pay.
DEVICE bool has_cells(const Call& call, const Params& p) { return *in_scratch<u32>(call, p.cells); }

DEVICE u32 cell_of(const u32* cells, u32 bits) { return cells[bits >> (32 - CELL_BITS)]; }

// Its number of groups, negative where the keys with greater bits come first.
DEVICE int slope_of(u32 cell) { return (short)cell; }

// Its top two digits are the key's group. It is taken at the middle of a fine step, which stays
// within the cell's groups in either direction, and leaves the slope in the cell's low half.
DEVICE u32 spread(u32 cell, u32 bits) { return (bits >> FINE_SHIFT) * (2 * slope_of(cell)) + cell; }

// For the cell whose first key in order has `bits`.
DEVICE u32 make_cell(u32 bits, u32 first_group, int groups) {
  return (first_group << 16) + groups - (bits >> FINE_SHIFT) * 2 * (bits & 1 ? -groups : groups);
}

// Where among the ordered keys of the cell of `bits` a group of it, or the next, begins.
DEVICE u32 start_in_cell(u32 cell, u32 bits, u32 group) {
  const int slope = slope_of(cell);
  const u32 first = spread(cell, slope < 0 ? bits | IN_CELL : bits & ~IN_CELL) >> 16;
  const u32 groups = greater(slope, -slope);
  return (((group - first) << 16) + groups - 1) / groups / 2 << FINE_SHIFT;
}

// A barrier must follow.
DEVICE void copy_cells(u32* to, const Call& call, const Params& p) {
  for (int i = threadIdx.x; i < CELLS; i += THREADS) to[i] = in_scratch<u32>(call, p.cells)[i];
}
