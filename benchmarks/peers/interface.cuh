// Every entry point starts with CUB's storage, its size and a stream, and returns null or an error.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

// NumPy's names, so that Python can spell a function or a macro from a dtype.
using uint8 = std::uint8_t;
using int16 = std::int16_t;
using int32 = std::int32_t;
using int64 = std::int64_t;
using float32 = float;
using float64 = double;

#define ENTRY(name, ...)                                              \
  extern "C" __attribute__((visibility("default"))) const char* name( \
      void* storage, size_t& storage_bytes, cudaStream_t stream, __VA_ARGS__)

#define FOR_EACH_SUMMAND(F) F(uint8) F(int32) F(int64) F(float32) F(float64)

inline const char* message(cudaError_t status) {
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
