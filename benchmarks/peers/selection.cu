#include <cub/device/device_select.cuh>

#include "interface.cuh"

#define SELECT(T, Flag)                                                                           \
  ENTRY(select_##T##_by_##Flag, const T* in, const Flag* flags, T* out, int* kept, int count) {   \
    return message(                                                                               \
        cub::DeviceSelect::Flagged(storage, storage_bytes, in, flags, out, kept, count, stream)); \
  }

SELECT(uint8, bool)
SELECT(int16, bool)
SELECT(int32, bool)
SELECT(int64, bool)
SELECT(int32, int32)
