// N neighbouring elements that move as one access and stay packed in registers.
#pragma once
#include "core/ptx.cuh"

template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
  static constexpr int BYTES = sizeof(T) * N;
  typedef Unsigned<sizeof(T)> Bits;
  typedef Unsigned<sizeof(T) == 8 ? 8 : BYTES < 4 ? BYTES : 4> Word;
  static constexpr int WORDS = BYTES / sizeof(Word), PER_WORD = N / WORDS;

  Word word[WORDS];

  DEVICE T get(int i) const {
    const Bits bits = word[i / PER_WORD] >> (i % PER_WORD * 8 * sizeof(T));
    if constexpr (is_same<T, bool>) return bits != 0;
    else return bit_cast<T>(bits);
  }

  // Elements must be set in rising order.
  DEVICE void set(int i, T value) {
    const Word bits = (Word)bit_cast<Bits>(value) << (i % PER_WORD * 8 * sizeof(T));
    word[i / PER_WORD] = i % PER_WORD ? word[i / PER_WORD] | bits : bits;
  }

  DEVICE void keep_packed() {
    if constexpr (PER_WORD > 1 && sizeof(Word) == 4) {
#pragma unroll
      for (int i = 0; i < WORDS; ++i) forget(word[i]);
    }
  }
};

template <int N, class T> DEVICE Vector<T, N> load_vector(const T* from) {
  return *(const Vector<T, N>*)from;
}

template <class T, int N> DEVICE void store_vector(T* to, const Vector<T, N>& vector) {
  *(Vector<T, N>*)to = vector;
}

template <class T> DEVICE T load_element(const T* from) { return load_vector<1>(from).get(0); }

// For an address that is only a multiple of the element size. Narrow elements are cut out of
// whole words, so the four bytes after the vector must belong to the array too.
template <int N, class T> DEVICE Vector<T, N> load_unaligned(const T* from) {
  Vector<T, N> vector;
  if constexpr (sizeof(T) < 4 && sizeof(T) * N >= 4) {
    const u32 skew = (u64)from & 3;
    const u32* words = (const u32*)((const char*)from - skew);
#pragma unroll
    for (int i = 0; i < vector.WORDS; ++i)
      vector.word[i] = __funnelshift_r(words[i], words[i + 1], 8 * skew);
  } else {
#pragma unroll
    for (int i = 0; i < N; ++i) vector.set(i, load_element(from + i));
  }
  return vector;
}

// How many elements lie between `pointer` and the next multiple of BYTES.
template <int BYTES, class T> DEVICE int elements_to_alignment(const T* pointer) {
  return ((0 - (u32)(u64)pointer) & (BYTES - 1)) / sizeof(T);
}

// How many lie between the previous multiple of 16 bytes and `pointer`.
template <class T> DEVICE int skew_of(const T* pointer) {
  return (u32)(u64)pointer % 16 / sizeof(T);
}
