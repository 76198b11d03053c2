// Built once for each KEY and VALUE. Without VALUE it sorts keys alone.
#include <cub/device/device_radix_sort.cuh>

#include "interface.cuh"

// The arrays hold 2 * count elements. `half` is told which half the answer is in.
ENTRY(sort, KEY* keys, void* values, int count, int& half) {
  constexpr int bits = 8 * sizeof(KEY);
  cub::DoubleBuffer<KEY> key_halves(keys, keys + count);
#ifdef VALUE
  cub::DoubleBuffer<VALUE> value_halves((VALUE*)values, (VALUE*)values + count);
  const auto status = cub::DeviceRadixSort::SortPairs(storage, storage_bytes, key_halves,
                                                      value_halves, count, 0, bits, stream);
#else
  const auto status =
      cub::DeviceRadixSort::SortKeys(storage, storage_bytes, key_halves, count, 0, bits, stream);
#endif
  half = key_halves.selector;
  return message(status);
}
