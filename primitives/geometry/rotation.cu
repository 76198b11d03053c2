// quat_between_vectors, in double precision. rotation_host.py explains the arithmetic.
//
// Traits: A, B, Out, THREADS, RANK (of the maps from pairs of vectors to elements).
#include "core/index.cuh"
#include "core/numeric.cuh"

struct Triple { double x, y, z; };

struct Operand {
  IndexMap<RANK> map;
  i64 component_step;
  i64 is_constant;
  Triple constant;
};

struct Params {
  i64 count;
  Operand a, b;
};

DEVICE double dot(Triple a, Triple b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
DEVICE Triple cross(Triple a, Triple b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
DEVICE Triple divided(Triple v, double by) { return {v.x / by, v.y / by, v.z / by}; }

template <class T> DEVICE Triple direction(const void* array, const Operand& operand, i64 index) {
  Triple v = operand.constant;
  if (!operand.is_constant) {
    const T* at = (const T*)array + operand.map(index);
    const i64 step = operand.component_step;
    v = {convert<double>(at[0]), convert<double>(at[step]), convert<double>(at[2 * step])};
  }
  if (v.x == 0 && v.y == 0 && v.z == 0) return v;
  v = divided(v, greater(greater(fabs(v.x), fabs(v.y)), fabs(v.z)));
  return divided(v, sqrt(dot(v, v)));
}

// Arrays: a, b and the dense output.
extern "C" __global__ void __launch_bounds__(THREADS) lookback_rotation(Call call, Params p) {
  const i64 index = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (index >= p.count) return;
  const Triple a = direction<A>(call.array[0], p.a, index),
               b = direction<B>(call.array[1], p.b, index);
  const Triple sum = {a.x + b.x, a.y + b.y, a.z + b.z};
  Triple axis = cross(a, sum);
  double w = dot(sum, sum) / 2;
  if (dot(a, a) * dot(b, b) == 0) {
    axis = {}, w = 1;
  } else if (w < 1 && dot(axis, axis) < 1e-28) {
    axis = fabs(a.x) > fabs(a.z) ? Triple{-a.y, a.x, 0} : Triple{0, -a.z, a.y}, w = 0;
  }
  const double length = sqrt(dot(axis, axis) + w * w);
  Out* out = (Out*)call.array[2] + 4 * index;
  out[0] = axis.x / length, out[1] = axis.y / length, out[2] = axis.z / length, out[3] = w / length;
}
