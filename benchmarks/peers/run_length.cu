#include <cub/device/device_run_length_encode.cuh>

#include "interface.cuh"

#define ENCODE(T)                                                                         \
  ENTRY(encode_##T, const T* in, T* values, int* lengths, int* runs, int count) {         \
    return message(cub::DeviceRunLengthEncode::Encode(storage, storage_bytes, in, values, \
                                                      lengths, runs, count, stream));     \
  }

ENCODE(uint8)
ENCODE(int32)
ENCODE(int64)
ENCODE(float32)
