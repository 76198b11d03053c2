#include <cub/device/device_scan.cuh>

#include "interface.cuh"

#define SCAN(T)                                                                                    \
  ENTRY(scan_##T, const T* in, T* out, int count) {                                                \
    return message(cub::DeviceScan::InclusiveSum(storage, storage_bytes, in, out, count, stream)); \
  }

FOR_EACH_SUMMAND(SCAN)
