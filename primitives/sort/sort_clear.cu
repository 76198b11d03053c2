// Zeroes the start of the scratch memory. Unlike a memset, it lets the next kernel start early.
#include "core/ptx.cuh"

struct Params { i64 words; };  // of 16 bytes

extern "C" __global__ void lookback_sort_clear(Call call, Params p) {
  let_next_kernel_start();
  for (i64 i = blockIdx.x * blockDim.x + threadIdx.x; i < p.words; i += gridDim.x * blockDim.x)
    ((Word16*)call.scratch)[i] = {};
}
