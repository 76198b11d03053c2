// A box of an array in shared memory, which each array can move in its own order. Its axes are
// lines that lie together in the input, rows, and lines that lie together in the output.
#pragma once
#include "core/index.cuh"
#include "core/vector.cuh"

enum { IN_LINES, DOWN, OUT_LINES };

struct Side {
  i64 size, pitch;  // in shared memory
  i64 pad;          // after every 32, so that threads which pack narrow elements use all the banks

  template <class T> DEVICE int place(int at) const {
    return at * (int)pitch + (sizeof(T) < 4 ? (at >> 5) * (int)pad : 0);
  }
};

// A thread keeps to one place on the first two axes, and takes every `turns`th on the third.
struct Route {
  i64 axis[3];
  Side side[3];
  i64 words, turns;  // the first is the accesses that cover the first axis
  SmallDivisor by_words, by_second, by_turns;
  i64 ragged;  // runs of the first axis start anywhere in a sector, and `words` fill whole ones
};

template <class T> DEVICE T* bytes_on(T* pointer, i64 bytes) {
  return (T*)((char*)pointer + bytes);
}

// One thread's accesses along a route's third axis. Rows lie `leap` bytes apart, and lines where a
// table says.
template <class T, bool GOES_DOWN> struct Trail {
  T* first;
  i64 leap;
  const i64* starts;
  int turn, turns, count;

  DEVICE T* next() {
    T* at = GOES_DOWN ? first : bytes_on(first, *starts);
    if (GOES_DOWN) first = bytes_on(first, leap);
    else starts += turns;
    return at;
  }
};

// The part of the box that exists, and where that lies in one array, in bytes.
template <class T> struct Patch {
  T* top;
  i64 step;
  const i64 *in_starts, *out_starts;
  int in_lines, rows, out_lines;

  DEVICE int count(int axis) const {
    return axis == DOWN ? rows : axis == IN_LINES ? in_lines : out_lines;
  }
  DEVICE const i64* starts(int axis) const { return axis == IN_LINES ? in_starts : out_starts; }
  DEVICE i64 offset(int axis, int at) const { return axis == DOWN ? at * step : starts(axis)[at]; }

  // Calls `move(trail, staged, word)` for each of this thread's places. An access has N elements.
  // A RAGGED trail leads to the start of each run, not to the thread's word.
  template <int N, bool RAGGED, class Move>
  DEVICE void follow(const Route& route, Move move) const {
    const int words = route.words, second = route.side[1].size, turns = route.turns;
#pragma unroll 1
    for (int slot = threadIdx.x; slot < words * second * turns; slot += blockDim.x) {
      const int run = route.by_words.divide(slot), word = slot - run * words;
      const int turn = route.by_second.divide(run), b = run - turn * second;
      const int a = RAGGED ? 0 : word * N;
      if (a >= count(route.axis[0]) || b >= count(route.axis[1])) continue;
      T* first = bytes_on(top, offset(route.axis[0], a) + offset(route.axis[1], b));
      const int staged = route.side[0].place<T>(a) + route.side[1].place<T>(b);
      const int n = route.by_turns.divide(count(route.axis[2]) - turn + turns - 1);
      const i64* table = starts(route.axis[2]) + turn;
      if (route.axis[2] != DOWN) {
        move(Trail<T, false>{first, 0, table, turn, turns, n}, staged, word);
      } else {
        first = bytes_on(first, turn * step);
        move(Trail<T, true>{first, turns * step, table, turn, turns, n}, staged, word);
      }
    }
  }
};

template <class T, int N> struct PatchLoader {
  typedef Unsigned<N * sizeof(T)> Word;
  T* tile;
  Side third;

  // Less than four bytes cannot be copied asynchronously, so many loads go ahead of their stores.
  static constexpr bool ASYNC = sizeof(Word) >= 4;

  template <int BATCH, class Trail> DEVICE void load(Trail& trail, int staged) const {
    const int pitch = third.pitch * sizeof(T), pad = sizeof(T) < 4 ? third.pad * sizeof(T) : 0;
#pragma unroll 1
    for (; trail.count >= BATCH; trail.count -= BATCH) {
      const Word* from[BATCH];
      u32 held[BATCH];
#pragma unroll
      for (int b = 0; b < BATCH; ++b) {
        from[b] = (const Word*)trail.next();
        if (!ASYNC) held[b] = *from[b];
      }
#pragma unroll
      for (int b = 0; b < BATCH; ++b, trail.turn += trail.turns) {
        Word* to = (Word*)((char*)(tile + staged) + (trail.turn * pitch + (trail.turn >> 5) * pad));
        if (ASYNC) async_copy(to, from[b]);
        else *to = held[b];
      }
    }
  }

  template <class Trail> DEVICE void operator()(Trail trail, int staged, int) const {
    if (!ASYNC) load<16>(trail, staged);
    load<4>(trail, staged);
    load<1>(trail, staged);
  }
};

// Writing part of a sector is slow. So RAGGED runs are turned round until warps begin at sectors,
// and where patches overlap, each writes the sectors that begin from `first` to before `end`.
struct Sectors { int first, end; };

template <class T, int N, bool RAGGED> struct PatchStorer {
  const T* tile;
  const Route& route;
  int count;  // of the first axis
  Sectors owned;

  template <int BATCH, class Trail>
  DEVICE void store(Trail& trail, const T*& run, int place, int begin, int end) const {
#pragma unroll 1
    for (; trail.count >= BATCH; trail.count -= BATCH) {
      T* to[BATCH];
      Vector<T, N> values[BATCH];
      bool writes[BATCH];
#pragma unroll
      for (int b = 0; b < BATCH; ++b, run += trail.turns * (int)route.side[2].pitch) {
        to[b] = trail.next();
        int at = RAGGED ? place - (int)((u32)(u64)to[b] % 32 / sizeof(T)) : 0;
        if (at < 0) at += (int)route.words * N;
        writes[b] = !RAGGED || (begin <= at && at < end);
        to[b] += at;
        const T* from = run + route.side[0].template place<T>(writes[b] ? at : 0);
#pragma unroll
        for (int i = 0; i < N; ++i) values[b].set(i, from[i * (int)route.side[0].pitch]);
      }
#pragma unroll
      for (int b = 0; b < BATCH; ++b)
        if (writes[b]) store_vector(to[b], values[b]);
    }
  }

  template <class Trail> DEVICE void operator()(Trail trail, int staged, int word) const {
    const T* run = tile + staged + trail.turn * (int)route.side[2].pitch;
    const int place = word * N, in_sector = place % (32 / sizeof(T));
    const int begin = greater(owned.first + in_sector, 0);
    const int end = lesser(owned.end + in_sector, count);
    store<4>(trail, run, place, begin, end);
    store<1>(trail, run, place, begin, end);
  }
};

// Begins and ends with a barrier.
template <int N, class T>
DEVICE void load_patch(T* tile, const Patch<const T>& patch, const Route& route) {
  __syncthreads();
  patch.template follow<N, false>(route, PatchLoader<T, N>{tile, route.side[2]});
  async_copy_wait();
  __syncthreads();
}

// Begins with a barrier.
template <int N, class T>
DEVICE void store_patch(const Patch<T>& patch, const T* tile, const Route& route, Sectors owned) {
  const int count = patch.count(route.axis[0]);
  __syncthreads();
  if (route.ragged)
    patch.template follow<N, true>(route, PatchStorer<T, N, true>{tile, route, count, owned});
  else
    patch.template follow<N, false>(route, PatchStorer<T, N, false>{tile, route, count, owned});
}
