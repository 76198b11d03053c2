// Reads the caller's segments.
//
// Traits: Start and End (the index types), HAS_ENDS, and ROWS (there are no bounds: the pairs make
// `step` equal segments).
#pragma once
#include "sort/work.cuh"

// Empty where the bounds are out of order or range, or leave nothing to sort.
DEVICE Segment segment_at(const Call& call, const Params& p, i64 index) {
  if constexpr (ROWS) {
    const u32 length = (u32)p.count / (u32)p.step;
    return {(u32)index * length, length};
  }
  const Start* starts = (const Start*)call.array[2];
  const i64 start = starts[index];
  const i64 end = HAS_ENDS ? ((const End*)call.array[3])[index] : starts[index + 1];
  const bool sound = 0 <= start && start < end && end <= p.count && end - start > 1;
  return {(u32)start, sound ? (u32)(end - start) : 0};
}
