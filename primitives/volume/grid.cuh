// The layout of a NanoVDB grid, as grid.py has it, and how a block's threads share some leaves.
//
// A leaf's values are 8 planes, one for each x. A thread moves the same 16-byte word of each. A
// warp covers BESIDE leaves that follow each other, which mostly are neighbours along z, so that
// it reads and writes whole cache lines, though a leaf's rows are shorter than one.
//
// Traits: COMPONENTS (32-bit words in a value), LEAVES (of a block), BESIDE, ALIGNED (the rows of
// the dense values are contiguous, and whole 16-byte words).
#pragma once
#include "core/vector.cuh"

enum Level { LEAF, LOWER, UPPER, ROOT };

constexpr int VALUE_BYTES = 4 * COMPONENTS, STATISTICS_BYTES = 2 * VALUE_BYTES + 8;
constexpr int PLACE_WORDS = (VALUE_BYTES + 7) / 8;
constexpr int TREE = 672, HEADER_BYTES = TREE + 64, ALIGNMENT = 32;

DEVICE constexpr int aligned(int bytes) { return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT; }

// Log2 of the voxels along a node's side, and of its places along it.
DEVICE constexpr int span_bits(int level) { return level == LEAF ? 3 : level == LOWER ? 7 : 12; }
DEVICE constexpr int side_bits(int level) { return 3 + level; }
DEVICE constexpr int places(int level) { return 1 << 3 * side_bits(level); }

// Where a node's values, or its table of children, start.
DEVICE constexpr int table_start(int level) {
  return aligned((level == LEAF ? 80 : 32 + places(level) / 4) + STATISTICS_BYTES);
}

DEVICE constexpr int node_bytes(int level) {
  if (level == ROOT) return aligned(28 + VALUE_BYTES + STATISTICS_BYTES);
  return table_start(level) + places(level) * (level == LEAF ? VALUE_BYTES : 8 * PLACE_WORDS);
}

struct Voxel { u32 x, y, z; };

struct Dense {
  i64 x, y, z;  // extents, of at most 2^31
  i64 x_step, y_step, z_step, component_step;
};

constexpr int ROW_WORDS = 2 * COMPONENTS, PLANE_WORDS = 8 * ROW_WORDS, RUN_WORDS = 32 / BESIDE;
constexpr int THREADS = LEAVES * PLANE_WORDS;
static_assert(LEAVES % BESIDE == 0 && PLANE_WORDS % RUN_WORDS == 0, "warps must tile the leaves");

DEVICE int own_leaf() { return threadIdx.x / RUN_WORDS % LEAVES; }
DEVICE int own_word() {
  return threadIdx.x / (RUN_WORDS * LEAVES) * RUN_WORDS + threadIdx.x % RUN_WORDS;
}

// One thread's word of each plane of a leaf.
struct LeafShare {
  int planes;  // that have dense values, from the first on
  int parts;   // of each word that do, likewise
  Word16 word[8];

  // The parts that have no dense value keep theirs. A negative origin counts as a large one.
  DEVICE void load(const u32* values, const Dense& dense, const Voxel& origin) {
    const u32 y = origin.y + own_word() / ROW_WORDS, first = own_word() % ROW_WORDS * 4;
    const bool inside = origin.x < dense.x && y < dense.y && origin.z < dense.z;
    planes = inside ? lesser<u32>(dense.x - origin.x, 8) : 0;
    parts = lesser<int>(lesser<u32>(dense.z - origin.z, 8) * COMPONENTS - first, 4);
    if (parts <= 0) planes = 0;
    values += origin.x * dense.x_step + y * dense.y_step + origin.z * dense.z_step;
#pragma unroll
    for (int part = 0; part < (ALIGNED ? 1 : 4); ++part) {
      const u32 at = first + part;
      const u32* from =
          values +
          (ALIGNED ? at : at / COMPONENTS * dense.z_step + at % COMPONENTS * dense.component_step);
#pragma unroll
      for (int x = 0; x < 8; ++x, from += dense.x_step) {
        if (x >= planes || part >= parts) continue;
        if (ALIGNED) word[x] = *(const Word16*)from;
        else word[x].part[part] = *from;
      }
    }
  }

  static DEVICE Word16* place(char* leaf, int x) {
    return (Word16*)(leaf + table_start(LEAF)) + x * PLANE_WORDS + own_word();
  }
};
