// Stores dense values in the leaves of a NanoVDB grid. Each leaf says where it lies, so the tree
// is never walked. The grid is launched for as many leaves as its buffer could hold.
//
// Traits: those of grid.cuh.
#include "volume/grid.cuh"

struct Params {
  i64 buffer_bytes;
  i64 grid_type;
  Dense dense;
};

struct Leaves {
  char* first;
  u32 count;
};

// None, unless the buffer holds a whole grid of the right type. No store can change what this
// reads, because the leaves then lie after the header. host.py makes the same checks.
DEVICE Leaves find_leaves(char* grid, const Params& p) {
  constexpr u64 MAGIC = 0x304244566f6e614e, NEWER_MAGIC_BIT = 1ull << 56;
  constexpr int MAJOR_VERSION = 32, MAJOR_SHIFT = 21;
  const u64 size = *(const u64*)(grid + 32);
  bool whole = (*(const u64*)grid & ~NEWER_MAGIC_BIT) == MAGIC;
  whole &= *(const u32*)(grid + 16) >> MAJOR_SHIFT == MAJOR_VERSION;
  whole &= (*(const u32*)(grid + 636) == p.grid_type) & (size <= (u64)p.buffer_bytes);

  u64 start, end = HEADER_BYTES;
  u32 count;
#pragma unroll
  for (int level = ROOT; level >= LEAF; --level) {
    const u64 offset = ((const u64*)(grid + TREE))[level];
    count = level == ROOT ? 1 : ((const u32*)(grid + TREE + 32))[level];
    start = TREE + offset;
    // An offset below the size also keeps these sums from wrapping.
    whole &= !count | (offset < size) & (start >= end) & (start % ALIGNMENT == 0);
    if (count) end = start + (u64)count * node_bytes(level);
  }
  return {grid + start, whole && end <= size ? count : 0};
}

extern "C" __global__ void __launch_bounds__(THREADS) lookback_volume_store(Call call, Params p) {
  const Leaves leaves = find_leaves((char*)call.array[1], p);
  const u64 index = (u64)blockIdx.x * LEAVES + own_leaf();
  if (index >= leaves.count) return;
  char* leaf = leaves.first + index * node_bytes(LEAF);
  const Word16 corner = *(const Word16*)leaf;

  LeafShare share;
  const Voxel origin{corner.part[0] & ~7, corner.part[1] & ~7, corner.part[2] & ~7};
  share.load((const u32*)call.array[0], p.dense, origin);
#pragma unroll
  for (int x = 0; x < 8; ++x) {
    if (x >= share.planes) break;
    Word16* to = share.place(leaf, x);
    if (ALIGNED || share.parts == 4) {
      store_word(to, share.word[x]);
    } else {
#pragma unroll
      for (int part = 0; part < 3; ++part)
        if (part < share.parts) to->part[part] = share.word[x].part[part];
    }
  }
}
