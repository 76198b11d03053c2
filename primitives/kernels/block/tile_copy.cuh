// Moves `count` elements of any view, from position `first` on, to or from a 16-byte aligned
// tile of shared memory, by the widest route that the view's address allows.
#pragma once
#include "core/index.cuh"
#include "core/vector.cuh"

// Copies whole words to an aligned `to` from any `from`. Returns how many elements that was.
template <int THREADS, class T> DEVICE int copy_shifted_words(T* to, const T* from, int count) {
  constexpr int N = sizeof(T) < 4 ? 4 / sizeof(T) : 1;
  const int words = N == 1 ? count : count / N - 1;  // load_unaligned reads a word ahead
#pragma unroll 16
  for (int i = threadIdx.x; i < words; i += THREADS)
    store_vector(to + i * N, load_unaligned<N>(from + i * N));
  return greater(words, 0) * N;
}

template <int THREADS, class T> DEVICE void copy_elements(T* to, const T* from, int begin, int end) {
#pragma unroll 1
  for (int i = begin + threadIdx.x; i < end; i += THREADS) to[i] = from[i];
}

// Ends in a barrier. At most one call in a kernel for each NTH.
template <int THREADS, int NTH = 0, class T, int RANK>
DEVICE void load_tile(T* tile, const T* array, const IndexMap<RANK>& map, i64 first, int count) {
  typedef Unsigned<sizeof(T)> Bits;
  Bits* to = (Bits*)tile;
  const Bits* from = (const Bits*)array + (RANK ? 0 : first);
  if (RANK == 0 && (u64)from % 16 == 0) {
    const int bytes = count * sizeof(T) & ~15;
    copy_elements<THREADS>(to, from, bytes / sizeof(T), count);
    bulk_load<NTH>(to, from, bytes);
    return;
  }
  if constexpr (RANK == 0 && sizeof(T) < 4) {
    copy_elements<THREADS>(to, from, copy_shifted_words<THREADS>(to, from, count), count);
  } else {
#pragma unroll 8
    for (int i = threadIdx.x; i < count; i += THREADS)
      async_copy(to + i, from + (RANK ? map(first + i) : i));
    async_copy_wait();
  }
  __syncthreads();
}

// Begins with a barrier. The tile must not be written afterwards.
template <int THREADS, class T, int RANK>
DEVICE void store_tile(T* array, const IndexMap<RANK>& map, i64 first, const T* tile, int count) {
  if constexpr (RANK > 0) {
    __syncthreads();
#pragma unroll 4
    for (int i = threadIdx.x; i < count; i += THREADS) array[map(first + i)] = tile[i];
  } else {
    T* to = array + first;
    int done;
    if ((u64)to % 16 == 0) {
      const int bytes = count * sizeof(T) & ~15;
      bulk_store(to, tile, bytes);
      done = bytes / sizeof(T);
    } else {
      // Reach a cache line first, so that every warp writes whole sectors.
      __syncthreads();
      const int head = lesser(elements_to_alignment<128>(to), count);
      copy_elements<THREADS>(to, tile, 0, head);
      done = head + copy_shifted_words<THREADS>(to + head, tile + head, count - head);
    }
    copy_elements<THREADS>(to, tile, done, count);
  }
}
