// Checks many segments that have ends of their own, and so may come in any order. If one is out of
// range or two overlap, it sets `Control::refused`. `step` is the number of segments.
//
// Each quarter of the grid does one stage, once the quarter before it has finished. The first finds
// whether the segments are in order, in which case that is all. The second clears a bit for each
// pair, the third marks those where a segment starts, and the last looks for a mark within each.
//
// Traits: THREADS, and those of sort/bounds.cuh.
#include "sort/bounds.cuh"

enum { ORDER, CLEAR, MARK, SEARCH, STAGES };
constexpr int BATCH = 4;

// Above the pairs' bits lie levels with a bit for each word below that is not zero, so that a long
// segment is searched as quickly as a short one.
struct Level {
  u32* words;
  u32 size;

  DEVICE Level above() const { return {words + size, size / 32 + 1}; }
  DEVICE u32 word_of(int bit) const { return load_relaxed(words + bit / 32); }
};

// A thread takes BATCH segments at a time through the levels, so that their waits overlap.
struct Batch {
  int first[BATCH], last[BATCH];  // bits of a level; there are none once `first` is the greater
  int faulty = -1;                // which of them overlaps another

  DEVICE bool goes_on() const {
    bool any = false;
#pragma unroll
    for (int i = 0; i < BATCH; ++i) any |= first[i] <= last[i];
    return any;
  }

  // Sets each one's first bit, which must not be set already.
  DEVICE void mark(Level level) {
    for (bool lowest = true; goes_on(); lowest = false, level = level.above()) {
      u32 before[BATCH];
#pragma unroll
      for (int i = 0; i < BATCH; ++i) {
        const u32 bit = 1u << first[i] % 32;
        before[i] = first[i] <= last[i] ? atomicOr(level.words + first[i] / 32, bit) : ~bit;
      }
#pragma unroll
      for (int i = 0; i < BATCH; ++i) {
        if (lowest && before[i] >> first[i] % 32 & 1) faulty = i;
        first[i] /= 32;
        last[i] = before[i] || level.size == 1 ? -1 : first[i];
      }
    }
  }

  // Looks for a mark on any but each one's first bit.
  DEVICE void search(Level level) {
#pragma unroll
    for (int i = 0; i < BATCH; ++i) ++first[i];
    for (; goes_on(); level = level.above()) {
      u32 low[BATCH], high[BATCH];
#pragma unroll
      for (int i = 0; i < BATCH; ++i) {
        low[i] = first[i] <= last[i] ? level.word_of(first[i]) : 0;
        high[i] = first[i] <= last[i] ? level.word_of(last[i]) : 0;
      }
#pragma unroll
      for (int i = 0; i < BATCH; ++i) {
        low[i] &= ~0u << first[i] % 32;
        high[i] &= ~0u >> (~last[i] & 31);
        if (first[i] / 32 == last[i] / 32 ? low[i] & high[i] : low[i] | high[i]) faulty = i;
        first[i] = first[i] / 32 + 1, last[i] = last[i] / 32 - 1;
      }
    }
  }
};

DEVICE void wait_for_blocks(const Control* control, u32 blocks) {
  if (threadIdx.x == 0) {
    while (load_relaxed(&control->checked) < blocks) __nanosleep(0);
    __threadfence();
  }
  __syncthreads();
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
lookback_sort_overlap(Call call, Params p) {
  let_next_kernel_start();
  Control* control = in_scratch<Control>(call, p.control);
  const u32 blocks = gridDim.x / STAGES, stage = blockIdx.x / blocks;
  const i64 first = blockIdx.x % blocks * THREADS + threadIdx.x, stride = blocks * THREADS;
  const i64 count = pair_count(call, p);
  const Level bits{in_scratch<u32>(call, p.marks), (u32)count / 32 + 1};
  i64 faulty = -1;

  if (stage == ORDER) {
    bool unordered = false;
#pragma unroll 4
    for (i64 index = first; index < p.step; index += stride) {
      const Bounds own = bounds_at(call, p, index);
      const i64 next = start_at(call, lesser(index + 1, p.step - 1));
      unordered |= (index + 1 < p.step) & (own.end > next);
      if (!own.within(count)) faulty = index;
    }
    wait_for_earlier_kernel();
    if (__syncthreads_or(unordered) && threadIdx.x == 0) store_relaxed(&control->unordered, 1u);
  } else {
    wait_for_earlier_kernel();
    wait_for_blocks(control, blocks);
    if (!load_relaxed(&control->unordered)) return;
    wait_for_blocks(control, stage * blocks);
    if (stage == CLEAR) {
      for (i64 word = first; word < count / 31 + 16; word += stride) bits.words[word] = 0;
    } else if (!load_relaxed(&control->refused)) {
      for (i64 index = first; index < p.step; index += BATCH * stride) {
        Batch batch;
#pragma unroll
        for (int i = 0; i < BATCH; ++i) {
          const auto [start, end] = bounds_at(call, p, lesser(index + i * stride, p.step - 1));
          const bool exists = index + i * stride < p.step && start < end;
          batch.first[i] = exists ? start : 0, batch.last[i] = exists ? end - 1 : -1;
        }
        if (stage == MARK) batch.mark(bits);
        else batch.search(bits);
        if (batch.faulty >= 0) faulty = index + batch.faulty * stride;
      }
    }
  }

  if (faulty >= 0) {
    store_relaxed(&control->refused, 1u);
    report_segment(call, p, stage == ORDER ? BAD_BOUNDS : OVERLAP, faulty,
                   bounds_at(call, p, faulty));
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicAdd(&control->checked, 1);
  }
}
