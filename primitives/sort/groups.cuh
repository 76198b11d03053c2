// Whether a flat sort of 32-bit keys gives passes to its top two digits only, and leaves the groups
// of keys that tie in them to sort_groups.cu. A wrong guess costs time, never order.
// For floats, those are the two digits of sort/cells.cuh, whose places follow the key's own.
//
// Traits: THREADS. The kernels before sort_groups.cu have MAY_GROUP, set if it is launched.
#pragma once
#include "sort/cells.cuh"

constexpr u32 GROUP_PLACE = FLOAT_KEYS ? 4 : 2, TOP_DIGITS = 0b11 << GROUP_PLACE;
// The histogram of the second lowest digit. Floats count it once more, beside their groups' digits.
constexpr u32 LOW_PLACE = FLOAT_KEYS ? GROUP_PLACE + 2 : 1;

// `Control::route` is zero until the first pass has chosen. Its low byte is then the number of
// steps of sort_pass.cu that have work.
constexpr u32 CHOSEN = 256, GROUPED = 512;

DEVICE u32 route_of(const Call& call, const Params& p) {
  return load_relaxed(&in_scratch<Control>(call, p.control)->route);
}

// The whole block calls it, once the histograms are complete.
DEVICE bool leaves_groups(const Call& call, const Params& p) {
  const u32* histograms = in_scratch<u32>(call, p.histograms);
  const float mean = (u32)pair_count(call, p) / RADIX;
  // Within eight standard deviations.
  const auto by_chance = [&](float excess) { return excess <= 0 || excess * excess <= 64 * mean; };
  bool uneven = FLOAT_KEYS ? !has_cells(call, p)
                           : digits_in(in_scratch<Control>(call, p.control)->varying) != 0b1111;
  for (int bin = threadIdx.x; bin < RADIX; bin += THREADS) {
    // Keys that repeat would crowd the buckets. They make a low digit less even than chance does.
    uneven |= !by_chance(histograms[LOW_PLACE * RADIX + bin] - mean);
    // A group is then at most 1/200 of the pairs with its top digit, and fits with room to spare.
    uneven |= !by_chance(histograms[GROUP_PLACE * RADIX + bin] - 1.25f * mean);
    uneven |= histograms[(GROUP_PLACE + 1) * RADIX + bin] > 180 * (u32)p.group;
  }
  return !__syncthreads_or(uneven);
}

// Takes the place of wait_for_earlier_kernel. If the route is chosen and has no work for this
// launch, the blocks leave at once, so that the next launch can start. One stays to keep the order.
template <class HasWork>
DEVICE bool wait_for_work(const Call& call, const Params& p, HasWork has_work) {
  let_next_kernel_start();
  const u32 route = route_of(call, p);
  const bool idle = route && !has_work(route);
  if (!idle || blockIdx.x == 0) wait_for_earlier_kernel();
  return !idle;
}
