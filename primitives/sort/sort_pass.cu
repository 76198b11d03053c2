// Stable passes over one digit of all long segments, from one buffer into the other.
// Step number n takes the n-th digit that varies. If those run out with the pairs in the spare
// buffer, it copies them home instead, and later steps do nothing. Three passes avoid that copy by
// a detour through a third buffer, where there is one.
//
// sort/groups.cuh may keep a flat sort to its top two digits.
//
// A flat sort launches each `step`. Segments take all steps in one launch, as most calls have no
// long segment and idle launches would be most of their time.
//
// Blocks draw tiles from a counter, so any tile that one waits for is already being worked on.
// Where each block has just one, the order of their starts does the same (see grid/slots.cuh).
//
// Traits: THREADS (at least 256), BLOCKS (on a multiprocessor), LOOK_BACK (tiles read at once),
// BY_RUNS (see sort/store.cuh), and those of sort/groups.cuh.
#include "block/digit_rank.cuh"
#include "sort/groups.cuh"
#include "sort/store.cuh"

constexpr int ITEMS = TILE / THREADS;
constexpr bool SPREADS = MAY_GROUP && FLOAT_KEYS;
static_assert(BY_RUNS || !SPREADS, "store_pairs knows only the keys' own digits");

// A tile's status for one digit: zero, then its count plus one, then KNOWN with the position at
// which its pairs with that digit end.
constexpr u32 KNOWN = 1u << 31;

struct Shared {
  DigitRank<THREADS / 32> rank;
  OrderedTile tile;
};

DEVICE u32* shared_cells() { return (u32*)((Shared*)dynamic_shared() + 1); }

DEVICE Tile tile_at(const Call& call, const Params& p, u32 index) {
  if constexpr (!FLAT) return in_scratch<Tile>(call, p.tiles)[index];
  else return {index * TILE, lesser<u32>(pair_count(call, p) - index * TILE, TILE), 0, index == 0};
}

DEVICE bool draws() { return threadIdx.x == THREADS - 1; }
DEVICE int first_item() { return threadIdx.x / 32 * (32 * ITEMS) + lane_index(); }

// Where this digit's pairs of all earlier tiles end. A segment's first tile is always KNOWN.
DEVICE u32 end_of_earlier(const u32* status, int tile) {
  u32 sum = 0;
  while (true) {
    u32 seen[LOOK_BACK];
#pragma unroll
    for (int i = 0; i < LOOK_BACK; ++i)
      seen[i] = load_relaxed(status + (u32)greater(tile - 1 - i, 0) * RADIX);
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

DEVICE void load_keys(Ordered (&held)[ITEMS], const Pairs& from, const Tile& tile) {
  const Key* keys = from.keys + tile.first + first_item();
  const int live = tile.count - first_item();
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) held[i] = 32 * i < live ? keys[32 * i] : 0;
}

// Items past the end take the highest digit, which puts them last. They spoil its count, but only
// in a segment's last tile, whose status nobody uses.
template <int BATCH, class DigitOf>
DEVICE void count_digits(Shared& shared, const Ordered (&held)[ITEMS], int live,
                         u32 (&digits)[(ITEMS + 3) / 4], const DigitOf& digit_of) {
  u32 found[BATCH];  // a look-up in shared memory cannot pass a count, so several go first
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
#pragma unroll
    for (int j = i; BATCH > 1 && i % BATCH == 0 && j < lesser(i + BATCH, ITEMS); ++j)
      found[j - i] = digit_of(held[j]);
    const u32 own = 32 * i >= live ? RADIX - 1 : BATCH > 1 ? found[i % BATCH] : digit_of(held[i]);
    shared.rank.count(own);
    digits[i / 4] = i % 4 ? digits[i / 4] + (own << i % 4 * 8) : own;
    if (i % 4 == 3) forget(digits[i / 4]);
  }
}

// Starts to bring the tile into shared memory in order of its digit, and fills in its runs.
DEVICE void order_tile(Shared& shared, const Call& call, const Params& p, u32 step,
                       const Ordered (&held)[ITEMS], const Pairs& from, const Tile& tile, u32 index,
                       const Digit& digit) {
  const int live = tile.count - first_item();
  const Value* values = from.values + tile.first + first_item();
  if (HAS_VALUES && draws()) prefetch(from.values, tile.first, tile.count, p.count);

  shared.rank.clear();
  u32 digits[(ITEMS + 3) / 4];
  if (SPREADS && digit.place >= GROUP_PLACE) {
    const u32 byte = 0x4442 + digit.place - GROUP_PLACE;
    count_digits<4>(shared, held, live, digits, [&](Ordered key) {
      key = canonical_float(key);
      return __byte_perm(spread(cell_of(shared_cells(), key), key), 0, byte);
    });
  } else {
    count_digits<1>(shared, held, live, digits, digit);
  }

  // Tell later tiles the counts before the slow part, so that they seldom wait.
  u32* status = in_scratch<u32>(call, step % 2 ? p.status[1] : p.status[0]) + threadIdx.x;
  u32* next_status = in_scratch<u32>(call, step % 2 ? p.status[0] : p.status[1]) + threadIdx.x;
  const bool owner = threadIdx.x < RADIX;
  u32 count = 0, begin = 0;
  const u32 offset = shared.rank.make_offsets([&](u32 total) {
    count = total;
    if (!tile.is_first) store_relaxed(status + index * RADIX, count + 1);
    next_status[index * RADIX] = 0;
  });
  if (tile.is_first) {
    const u64 row = (u64)tile.segment * DIGITS + digit.place;
    const u32* histogram = in_scratch<u32>(call, p.histograms) + row * RADIX;
    begin = tile.first + shared.rank.sum_before(owner ? histogram[threadIdx.x] : 0);
    if (owner) store_relaxed(status + index * RADIX, KNOWN | (begin + count));
  }

  u32 left = greater(live, 0);
  forget(left);
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    const u32 position = shared.rank.place(digits[i / 4], i % 4);
    shared.tile.keys[position] = held[i];
    if (HAS_VALUES && 32 * i < left) async_copy(shared.tile.values + position, values + 32 * i);
  }

  if (!owner) return;
  if (!tile.is_first) {
    begin = end_of_earlier(status, index);
    store_relaxed(status + index * RADIX, KNOWN | (begin + count));
  }
  count = lesser(count, tile.count - offset);
  shared.tile.runs[threadIdx.x] = {begin, (u16)offset, (u16)count};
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

// The next tile for the thread that draws, or `fixed` where each block has one tile and no more.
DEVICE u32 draw(Control* control, u32 step, u32 tiles, u32 fixed) {
  return !draws() || (FLAT && tiles <= gridDim.x) ? fixed : atomicAdd(&control->next_tile[step], 1);
}

// Returns how many tiles this block has moved.
DEVICE u32 run_pass(const Call& call, const Params& p, u32 step, u32 tiles, const Digit& digit,
                    u32 detour, u32 first_draw) {
  const auto buffer_before = [&](u32 step) {
    forget(FLAT ? detour : step);  // or four addresses would stay in registers throughout
    return buffer(call, p, detour ? (3 - step) % 3 : step % 2);
  };
  Shared& shared = *(Shared*)dynamic_shared();
  u32& drawn = static_shared<u32>();
  if (draws()) drawn = first_draw;
  __syncthreads();
  u32 index = drawn, moved = 0;
  if (index >= tiles) return 0;
  Ordered held[ITEMS];
  load_keys(held, buffer_before(step), tile_at(call, p, index));

  for (; index < tiles; ++moved) {
    const Tile tile = tile_at(call, p, index);
    order_tile(shared, call, p, step, held, buffer_before(step), tile, index, digit);
    if (draws()) drawn = draw(in_scratch<Control>(call, p.control), step, tiles, tiles);
    async_copy_wait();
    __syncthreads();

    // The next tile's keys travel while this one is written.
    index = drawn;
    load_keys(held, buffer_before(step), index < tiles ? tile_at(call, p, index) : Tile{});
    if constexpr (BY_RUNS) store_runs(shared.tile, buffer_before(step + 1));
    else store_pairs(shared.tile, buffer_before(step + 1), tile.count, digit);
  }
  return moved;
}

// Counts this block's tiles as done, and waits until all are.
DEVICE void finish_pass(u32* done, u32 moved, u32 tiles) {
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    if (moved) atomicAdd(done, moved);
    while (load_relaxed(done) < tiles) __nanosleep(0);
    __threadfence();
  }
  __syncthreads();
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
lookback_sort_pass(Call call, Params p) {
  if (!MAY_GROUP || (u32)p.step == 0) wait_for_earlier_kernel();
  else if (!wait_for_work(call, p, [&](u32 route) { return (u32)p.step < route % CHOSEN; })) return;
  Control* control = in_scratch<Control>(call, p.control);
  const u32 tiles = FLAT ? tiles_in(pair_count(call, p)) : control->tiles;
  if (!tiles) return;
  u32 step = p.step, drawn = draw(control, step, tiles, blockIdx.x);
  while (true) {
    u32 places = digits_in(control->varying);
    const bool grouped =
        MAY_GROUP && (step ? route_of(call, p) & GROUPED : leaves_groups(call, p));
    if (grouped) places = TOP_DIGITS;
    if (SPREADS && grouped) copy_cells(shared_cells(), call, p);
    const int passes = __popc(places);
    const bool detour = FLAT && passes == 3 && p.third_keys;
    if (MAY_GROUP && step == 0 && blockIdx.x == 0 && threadIdx.x == 0) {
      const bool copies = passes % 2 && !detour;
      store_relaxed(&control->route, CHOSEN + grouped * GROUPED + passes + copies);
    }
    if (step >= passes) {
      if (step > passes || passes % 2 == 0 || detour || control->tie_bits) return;
      for (u32 index = blockIdx.x; index < tiles; index += gridDim.x)
        copy_tile(buffer(call, p, SPARE), buffer(call, p, HOME), tile_at(call, p, index));
      return;
    }
    for (int done = 0; done < step; ++done) places &= places - 1;
    const u32 moved = run_pass(call, p, step, tiles, {p.order, __ffs(places) - 1}, detour, drawn);
    if (FLAT || (step + 1 == passes && step % 2)) return;
    drawn = draw(control, step + 1, tiles, 0);
    finish_pass(&control->done[step++], moved, tiles);
  }
}
