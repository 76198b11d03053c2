// One stable pass over one digit of all long segments, from one buffer into the other.
// Launch number `step` takes the step-th digit that varies. If those run out with the pairs in
// the spare buffer, it copies them home instead, and later launches do nothing. Three passes
// avoid that copy by a detour through a third buffer, where there is one.
//
// Blocks draw tiles from a counter, so any tile that one waits for is already being worked on.
// Where each block has just one, the order of their starts does the same (see grid/slots.cuh).
//
// Traits: THREADS (at least 256), BLOCKS (on a multiprocessor), LOOK_BACK (tiles read at once).
#include "block/digit_rank.cuh"
#include "sort/work.cuh"

constexpr int ITEMS = TILE / THREADS;

// A tile's status for one digit: zero, then its count plus one, then KNOWN with the position at
// which its pairs with that digit end.
constexpr u32 KNOWN = 1u << 31;

struct Shared {
  DigitRank<THREADS / 32> rank;
  u32 shift[RADIX];  // from a position in the tile to one in the array
  Value values[HAS_VALUES ? TILE : 2];
  Key keys[TILE];
};

DEVICE Tile tile_at(const Call& call, const Params& p, u32 index) {
  if constexpr (FLAT) return {index * TILE, lesser<u32>(p.count - index * TILE, TILE), 0, index == 0};
  else return in_scratch<Tile>(call, p.tiles)[index];
}

// Where this digit's pairs of all earlier tiles end. A segment's first tile is always KNOWN.
DEVICE u32 end_of_earlier(const u32* status, int tile) {
  u32 sum = 0;
  while (true) {
    u32 seen[LOOK_BACK];
#pragma unroll
    for (int i = 0; i < LOOK_BACK; ++i) seen[i] = load_relaxed(status + (u32)greater(tile - 1 - i, 0) * RADIX);
#pragma unroll
    for (int i = 0; i < LOOK_BACK; ++i) {
      if (seen[i] >= KNOWN) return sum + seen[i] - KNOWN;
      if (!seen[i]) {
        __nanosleep(0);
        break;
      }
      sum += seen[i] - 1;
      --tile;
    }
  }
}

// Brings the tile into shared memory in order of its digit, and fills in `shift`.
DEVICE void order_tile(Shared& shared, const Call& call, const Params& p, const Pairs& from,
                       const Tile& tile, u32 index, const Digit& digit) {
  const int start = threadIdx.x / 32 * (32 * ITEMS) + lane_index();
  const int live = tile.count - start;
  const Key* keys = from.keys + tile.first + start;
  const Value* values = from.values + tile.first + start;

  // Items past the end take the highest digit, which puts them last. They spoil its count,
  // but only in a segment's last tile, whose status nobody uses.
  Ordered held[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) held[i] = 32 * i < live ? keys[32 * i] : 0;
  shared.rank.clear();
  u32 digits[(ITEMS + 3) / 4];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    const u32 own = 32 * i < live ? digit(held[i]) : RADIX - 1;
    shared.rank.count(own);
    digits[i / 4] = i % 4 ? digits[i / 4] + (own << i % 4 * 8) : own;
    if (i % 4 == 3) forget(digits[i / 4]);
  }

  // Tell later tiles the counts before the slow part, so that they seldom wait.
  u32* status = in_scratch<u32>(call, p.step % 2 ? p.status[1] : p.status[0]) + threadIdx.x;
  u32* next_status = in_scratch<u32>(call, p.step % 2 ? p.status[0] : p.status[1]) + threadIdx.x;
  const bool owner = threadIdx.x < RADIX;
  u32 count = 0, begin = 0;
  const u32 offset = shared.rank.make_offsets([&](u32 total) {
    count = total;
    if (!tile.is_first) store_relaxed(status + index * RADIX, count + 1);
    next_status[index * RADIX] = 0;
  });
  if (tile.is_first) {
    const u32* histogram = in_scratch<u32>(call, p.histograms) + ((u64)tile.segment * DIGITS + digit.place) * RADIX;
    begin = tile.first + shared.rank.sum_before(owner ? histogram[threadIdx.x] : 0);
    if (owner) store_relaxed(status + index * RADIX, KNOWN | (begin + count));
  }

  u32 position[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    position[i] = shared.rank.place(digits[i / 4], i % 4);
    shared.keys[position[i]] = held[i];
  }
  // The values travel during the look-back.
  if constexpr (HAS_VALUES) {
    u32 left = greater(live, 0);
    forget(left);
#pragma unroll
    for (int i = 0; i < ITEMS; ++i)
      if (32 * i < left) async_copy(shared.values + position[i], values + 32 * i);
  }

  if (owner) {
    if (!tile.is_first) {
      begin = end_of_earlier(status, index);
      store_relaxed(status + index * RADIX, KNOWN | (begin + count));
    }
    shared.shift[threadIdx.x] = begin - offset;
  }
  async_copy_wait();
  __syncthreads();
}

template <bool WHOLE>
DEVICE void store_pairs(const Shared& shared, const Params& p, const Pairs& to, u32 count, const Digit& digit) {
#pragma unroll(WHOLE ? ITEMS : 1)
  for (int i = 0; i < ITEMS; ++i) {
    const u32 at = i * THREADS + threadIdx.x;
    if (!WHOLE && at >= count) break;
    const Key key = shared.keys[at];
    u32 position = at + shared.shift[digit(key)];
    // Overlapping segments can change under their histograms.
    if constexpr (!FLAT) position = lesser<u32>(position, p.count - 1);
    to.keys[position] = key;
    if constexpr (HAS_VALUES) to.values[position] = shared.values[at];
  }
}

DEVICE void copy_tile(const Pairs& from, const Pairs& to, const Tile& tile) {
  constexpr int BATCH = 8;
  for (u32 first = threadIdx.x; first < tile.count; first += BATCH * THREADS) {
    Key keys[BATCH];
    Value values[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; ++i) {
      const u32 at = tile.first + lesser(first + i * THREADS, tile.count - 1);
      keys[i] = from.keys[at];
      if constexpr (HAS_VALUES) values[i] = from.values[at];
    }
#pragma unroll
    for (int i = 0; i < BATCH; ++i) {
      if (first + i * THREADS >= tile.count) break;
      to.keys[tile.first + first + i * THREADS] = keys[i];
      if constexpr (HAS_VALUES) to.values[tile.first + first + i * THREADS] = values[i];
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) lookback_sort_pass(Call call, Params p) {
  wait_for_earlier_kernel();
  Control* control = in_scratch<Control>(call, p.control);
  const u32 tiles = FLAT ? tiles_in(p.count) : control->tiles;
  // With a block for each tile there is nothing to draw.
  const auto draw_or = [&](u32 index) {
    return threadIdx.x || tiles <= gridDim.x ? index : atomicAdd(&control->next_tile[p.step], 1);
  };
  const u32 first_draw = draw_or(blockIdx.x);

  u32 places = digits_in(control->varying);
  const int passes = __popc(places);
  u32 detour = FLAT && passes == 3 && p.third_keys;
  const auto buffer_before = [&](u32 step) {
    if constexpr (FLAT) forget(detour);  // or four addresses would stay in registers throughout
    return buffer(call, p, detour ? (3 - step) % 3 : step % 2);
  };
  if (p.step >= passes) {
    if (p.step == passes && passes % 2 && !detour && !control->tie_bits)
      for (u32 index = blockIdx.x; index < tiles; index += gridDim.x) copy_tile(buffer(call, p, SPARE), buffer(call, p, HOME), tile_at(call, p, index));
    return;
  }
  for (int done = 0; done < p.step; ++done) places &= places - 1;
  const Digit digit(p.order, __ffs(places) - 1);

  u32& drawn = static_shared<u32>();
  Shared& shared = *(Shared*)dynamic_shared();
  if (threadIdx.x == 0) drawn = first_draw;
  while (true) {
    __syncthreads();
    const u32 index = drawn;
    if (index >= tiles) return;
    const Tile tile = tile_at(call, p, index);
    const Pairs from = buffer_before(p.step);
    if (HAS_VALUES && threadIdx.x == THREADS - 1) prefetch(from.values, tile.first, tile.count, p.count);
    order_tile(shared, call, p, from, tile, index, digit);

    const u32 draw = draw_or(tiles);
    const Pairs to = buffer_before(p.step + 1);
    if (tile.count == TILE) store_pairs<true>(shared, p, to, TILE, digit);
    else store_pairs<false>(shared, p, to, tile.count, digit);
    if (threadIdx.x == 0) drawn = draw;
  }
}
