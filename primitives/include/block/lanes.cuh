// Sums over the threads that share a line, where a block covers `across` lines side by side and
// so a line's threads ("lanes") are `across` apart. All threads of the block must call them.
#pragma once
#include "core/types.cuh"

// The sum of this line's first `count` lanes. `first` is the thread index of its lane 0.
template <int THREADS, class T>
DEVICE T sum_of_lanes(const T& value, int first, int across, int count) {
  struct alignas(sizeof(T) < 16 ? sizeof(T) : 16) Cell { T value; };
  struct Cells { Cell of_thread[THREADS]; };
  Cells& cells = static_shared<Cells>();
  cells.of_thread[threadIdx.x].value = value;
  __syncthreads();
  T sum{};
#pragma unroll 4
  for (int lane = 0; lane < count; ++lane) {
    const Cell cell = cells.of_thread[first + lane * across];
    sum = sum + cell.value;
  }
  __syncthreads();
  return sum;
}

// Gives every lane the value of one of them. `column` tells the block's lines apart.
template <int THREADS, class T> DEVICE T share_with_lanes(const T& value, int column, bool giver) {
  struct Gifts { T of_column[THREADS / 2]; };
  Gifts& gifts = static_shared<Gifts>();
  if (giver) gifts.of_column[column] = value;
  __syncthreads();
  return gifts.of_column[column];
}
