// CUB has two stable segmented sorts, and neither is always the quicker. BY_RADIX picks one.
#ifdef BY_RADIX
#include <cub/device/device_segmented_radix_sort.cuh>
#else
#include <cub/device/device_segmented_sort.cuh>
#endif

#include "interface.cuh"

// The arrays hold 2 * count elements. `half` is told which half the answer is in.
ENTRY(sort, int32* keys, int32* values, int count, int& half, const int* offsets, int segments) {
  cub::DoubleBuffer<int32> key_halves(keys, keys + count), value_halves(values, values + count);
#ifdef BY_RADIX
  const auto status = cub::DeviceSegmentedRadixSort::SortPairs(
      storage, storage_bytes, key_halves, value_halves, count, segments, offsets, offsets + 1, 0,
      32, stream);
#else
  const auto status = cub::DeviceSegmentedSort::StableSortPairs(
      storage, storage_bytes, key_halves, value_halves, count, segments, offsets, offsets + 1,
      stream);
#endif
  half = key_halves.selector;
  return message(status);
}
