// Finishes a flat sort of 32-bit keys that stopped after its top two digits. Keys that tie in those
// form groups. A block goes through its share of the array, and sorts as many whole groups at a
// time as it can hold. The group at a position never changes, so any block may read it.
//
// Traits: THREADS, BLOCKS, and those of sort/groups.cuh and sort/local.cuh.
#include "sort/groups.cuh"
#include "sort/local.cuh"

// The first position in [begin, end] from which no key is in a group before `group`.
template <class GroupAt> DEVICE u32 start_of(u32 group, u32 begin, u32 end, GroupAt group_at) {
  while (begin < end) {
    const u32 stride = (end - begin + 31) / 32, at = begin + (lane_index() + 1) * stride - 1;
    begin += stride * __popc(__ballot_sync(ALL_LANES, at < end && group_at(at) < group));
    end = lesser(end, begin + stride - 1);
  }
  return begin;
}

// For a group that a block cannot hold: a pass over one digit, straight from memory to memory.
DEVICE void pass_over(Rank& rank, const Pairs& from, const Pairs& to, u32 start, u32 length,
                      const Digit& digit) {
  const u32 share = (length + TEAM - 1) / TEAM * 32, first = Rank::warp() * share + lane_index();
  rank.clear();
#pragma unroll 4
  for (u32 at = first; at < lesser(first + share, length); at += 32)
    rank.count(digit(from.keys[start + at]));
  rank.make_offsets([](u32) {});
#pragma unroll 1
  for (u32 at = first; at < first + share; at += 32) {
    const Key key = at < length ? from.keys[start + at] : 0;
    const Value value = HAS_VALUES && at < length ? from.values[start + at] : 0;
    const u32 position = start + rank.place(at < length ? digit(key) : RADIX - 1);
    if (at >= length) continue;
    to.keys[position] = key;
    if constexpr (HAS_VALUES) to.values[position] = value;
  }
  __syncthreads();
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
lookback_sort_groups(Call call, Params p) {
  const auto has_work = [](u32 route) { return route & GROUPED; };
  if (!wait_for_work(call, p, has_work) || !has_work(route_of(call, p))) return;
  Shared& shared = *(Shared*)dynamic_shared();
  const Pairs home = buffer(call, p, HOME);
  const u32 count = pair_count(call, p);
  const u32* cells = in_scratch<u32>(call, p.cells);
  const auto key_at = [&](u32 at) { return home.keys[lesser(at, count - 1)]; };
  const auto group_of = [&](u32 key) {
    const u32 bits = canonical_float(key);
    return (FLOAT_KEYS ? spread(cell_of(cells, bits), bits) : p.order(key)) >> 16;
  };
  // The least ordered key of `group`, which is that of `key` or the next.
  const auto least_of = [&](u32 group, u32 key) -> u32 {
    if (!FLOAT_KEYS) return group << 16;
    const u32 bits = canonical_float(key);
    return (p.order(key) & ~IN_CELL) + start_in_cell(cell_of(cells, bits), bits, group);
  };
  // Past the end lies one more group.
  const auto group_at = [&](u32 at) { return group_of(key_at(at)) + (at >= count); };

  // A group belongs to the share that holds its last pair.
  const u32 share = count / gridDim.x + 1;
  const u32 begin = lesser(blockIdx.x * share, count), end = lesser(begin + share, count);
  const u32 first_group = group_at(begin), end_group = group_at(end);
  if (first_group == end_group) return;
  const u32 near = begin > CAPACITY ? begin - CAPACITY : 0;
  u32 start = start_of(first_group, group_at(near) < first_group ? near : 0, begin, group_at);

  while (true) {
    const u32 reach = lesser(start + CAPACITY, end);
    // Two threads find the groups at the ends, while the pairs travel.
    const u32 at = threadIdx.x ? reach : start, key = threadIdx.x < 2 ? key_at(at) : 0;
    const Pairs pairs{home.keys + start, home.values + start};
    BucketSort<true> buckets(shared, p.order, pairs.keys, pairs.values, reach - start);
    struct alignas(16) Ends { u32 group[2], least[2]; };
    Ends& ends = static_shared<Ends>();
    if (threadIdx.x < 2) {
      ends.group[threadIdx.x] = group_of(key) + (at >= count);
      ends.least[threadIdx.x] = least_of(ends.group[threadIdx.x], key);
    }
    __syncthreads();
    const u32 group = ends.group[0], stop = ends.group[1];
    const u32 least = ends.least[0], most = ends.least[1] - 1;
    if (group == stop) {
      const u32 length = start_of(group + 1, reach, end, group_at) - start;
#pragma unroll 1
      for (int place = 0; place < GROUP_PLACE; ++place)
        pass_over(shared.rank, buffer(call, p, place % 2), buffer(call, p, 1 - place % 2), start,
                  length, {p.order, place});
      start += length;
      if (group_at(start) == end_group) return;
      continue;
    }
    // Asked for along with this turn's loads, the next pairs would gain nothing.
    const auto fetch_next = [&] {
      if (threadIdx.x != THREADS - 1) return;
      prefetch(home.keys, start + buckets.length, CAPACITY, end);
      if (HAS_VALUES) prefetch(home.values, start + buckets.length, CAPACITY, end);
    };
    if (!buckets.sort(IntegerScale(least, most), fetch_next))
      sort_by_digits(shared, pairs.keys, pairs.values, buckets.length, p.order);
    start += buckets.length;
    if (stop == end_group) return;
  }
}
