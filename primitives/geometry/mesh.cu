// The steps of MeshAdjacency around the sort, the run-length encoding and the scans.
// Half-edge h runs from corner h % 3 of face h / 3 to the next corner. One thread each.
//
// Traits: Vertex, THREADS.
#include "core/types.cuh"

struct Params {
  i64 halves;
  i64 face_step, corner_step;  // of the indices, in elements
  i64 edges;
};

DEVICE i64 thread_index() { return (i64)blockIdx.x * THREADS + threadIdx.x; }

// 0 is where the half-edge starts, 1 where it ends, and 2 lies opposite.
DEVICE Vertex vertex(const Call& call, const Params& p, u32 half, u32 turn) {
  return ((const Vertex*)call.array[0])[half / 3 * p.face_step + (half + turn) % 3 * p.corner_step];
}

// Arrays: indices, keys, order, leads, and a count of the indices that int32 cannot number.
extern "C" __global__ void __launch_bounds__(THREADS) lookback_mesh_keys(Call call, Params p) {
  const i64 half = thread_index();
  if (half >= p.halves) return;
  const u64 from = vertex(call, p, half, 0), to = vertex(call, p, half, 1);
  ((u64*)call.array[1])[half] = lesser(from, to) << 32 | greater(from, to);
  ((int*)call.array[2])[half] = half;
  ((int*)call.array[3])[half] = 0;
  if (from >> 31) atomicAdd((int*)call.array[4], 1);
}

// The sort is stable, so an edge's run starts with its first half-edge, which leads it.
// Arrays: order, ends of runs, twins, leads, and a count of the edges with more than two faces.
extern "C" __global__ void __launch_bounds__(THREADS) lookback_mesh_pairs(Call call, Params p) {
  const i64 edge = thread_index();
  if (edge >= p.edges) return;
  const int *order = (const int*)call.array[0], *ends = (const int*)call.array[1];
  const int start = edge ? ends[edge - 1] : 0, faces = ends[edge] - start, lead = order[start];
  ((int*)call.array[2])[lead] = faces > 1 ? order[start + 1] : -1;
  ((int*)call.array[3])[lead] = 1;
  if (faces > 2) atomicAdd((int*)call.array[4], 1);
}

// Arrays: indices, twins, the inclusive scan of leads, and the table, column after column.
extern "C" __global__ void __launch_bounds__(THREADS) lookback_mesh_table(Call call, Params p) {
  const i64 half = thread_index();
  if (half >= p.halves) return;
  const int* seen = (const int*)call.array[2];
  const int row = half ? seen[half - 1] : 0;
  if (seen[half] == row) return;
  const int twin = ((const int*)call.array[1])[half];
  int* cell = (int*)call.array[3] + row;
  for (int turn = 0; turn < 3; ++turn) cell[turn * p.edges] = vertex(call, p, half, turn);
  cell[3 * p.edges] = twin < 0 ? -1 : (int)vertex(call, p, twin, 2);
  cell[4 * p.edges] = (u32)half / 3;
  cell[5 * p.edges] = twin < 0 ? -1 : twin / 3;
}
