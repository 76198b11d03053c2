// Reads and checks a stretch of the offsets.
//
// Traits: THREADS, CHECKED (offsets that a thread reads at a time), Offset, OFFSETS_RANK.
#pragma once
#include "core/fault.cuh"
#include "core/index.cuh"

enum { OUT_OF_RANGE, FALLING };

// Those from number `first` on, up to and with the one that is `last` places later.
struct Offsets {
  const Offset* all;
  const IndexMap<OFFSETS_RANK>& map;
  i64 first;
  int last;
  u64 greatest;  // offset that is in range and fits the type

  DEVICE const Offset& operator[](int i) const { return all[map(first + i)]; }
  DEVICE bool in_range(Offset offset) const {
    return (Unsigned<sizeof(Offset)>)offset <= (Unsigned<sizeof(Offset)>)greatest;
  }

  // Ends in a barrier. Some thread calls `visit(i, offset i - 1 or else -1, offset i)` for each.
  template <class Visit> DEVICE bool has_fault(Visit visit) const {
    bool is_bad = false;
#pragma unroll 1
    for (int row = threadIdx.x; row < last; row += CHECKED * THREADS) {
      Offset starts[CHECKED], ends[CHECKED];
#pragma unroll
      for (int j = 0; j < CHECKED; ++j) {
        const i64 nth = first + lesser(row + j * THREADS, last - 1);
        starts[j] = all[map(nth)], ends[j] = all[map(nth + 1)];
      }
#pragma unroll
      for (int j = 0; j < CHECKED; ++j) is_bad |= ends[j] < starts[j];
#pragma unroll
      for (int j = 0; j < CHECKED; ++j)
        if (row + j * THREADS < last) visit(row + j * THREADS + 1, starts[j], ends[j]);
    }
    // Offsets that never fall lie between these two.
    if (threadIdx.x == THREADS - 1) {
      const Offset least = (*this)[0], most = (*this)[last];
      is_bad |= !in_range(least) | !in_range(most);
      visit(0, -1, least);
    }
    return __syncthreads_or(is_bad);
  }

  // The first fault, of which there must be one.
  DEVICE void report(const Call& call, i64 size) const {
    int i = 0;
    Offset before = 0, offset;
#pragma unroll 1
    while (in_range(offset = (*this)[i]) && offset >= before && i < last) before = offset, ++i;
    const bool falls = in_range(offset);
    report_fault(call, falls ? FALLING : OUT_OF_RANGE, first + i, offset, falls ? before : size);
  }
};
