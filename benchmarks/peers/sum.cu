#include <cub/device/device_reduce.cuh>

#include "interface.cuh"

#define SUM(T)                                                                              \
  ENTRY(sum_##T, const T* in, T* out, int count) {                                          \
    return message(cub::DeviceReduce::Sum(storage, storage_bytes, in, out, count, stream)); \
  }

FOR_EACH_SUMMAND(SUM)
