// Writes every byte of a NanoVDB grid that holds a box of dense values. The first blocks write
// the header and the inner nodes, with a thread for each place in a node, and the rest the leaves.
//
// Traits: those of grid.cuh.
#include "core/index.cuh"
#include "volume/grid.cuh"
#include "warp/scan.cuh"

constexpr int HEAD_WORDS = (HEADER_BYTES + node_bytes(ROOT)) / 8, ROOT_TILE_BYTES = 32;
constexpr u32 HAS_BOX = 2;

struct Nodes {
  i64 start, count;
  Divisor along_y, along_z;

  // Blocks take the nodes in C order, which reads the values in theirs.
  DEVICE Voxel origin(i64 index, int level) const {
    const Quotient z = along_z.divide(index), y = along_y.divide(z.whole);
    const int bits = span_bits(level);
    return {(u32)y.whole << bits, (u32)y.rest << bits, (u32)z.rest << bits};
  }
};

struct Params {
  Dense dense;
  i64 node_blocks;
  Nodes nodes[ROOT];
  u64 background[2];
  u64 head[HEAD_WORDS];  // the header and the root
};

// Where the node with this origin lies. Nodes are stored breadth first: by their upper node, then
// by their lower node, and the children of one node in C order.
template <int LEVEL> DEVICE i64 start_of(const Params& p, const Voxel& origin) {
  constexpr int BITS = span_bits(LEVEL);
  // In nodes of this level: its position in an ancestor, and that ancestor's extents.
  Voxel at{origin.x >> BITS, origin.y >> BITS, origin.z >> BITS};
  Voxel box{((u32)p.dense.x - 1 >> BITS) + 1, (u32)p.nodes[LEVEL].along_y.value,
            (u32)p.nodes[LEVEL].along_z.value};
  u32 before = 0;
#pragma unroll
  for (int level = UPPER; level >= LEVEL; --level) {
    const u32 side = 1 << span_bits(level) - BITS;
    const Voxel corner{at.x & -side, at.y & -side, at.z & -side};
    const Voxel own{lesser(box.x - corner.x, side), lesser(box.y - corner.y, side),
                    lesser(box.z - corner.z, side)};
    before += corner.x * box.y * box.z + own.x * (corner.y * box.z + own.y * corner.z);
    at = {at.x - corner.x, at.y - corner.y, at.z - corner.z};
    box = own;
  }
  return p.nodes[LEVEL].start + (i64)before * node_bytes(LEVEL);
}

// The extents of the values within a node.
DEVICE Voxel filled(const Dense& dense, const Voxel& origin, int level) {
  const u32 span = 1 << span_bits(level);
  return {lesser<u32>(dense.x - origin.x, span), lesser<u32>(dense.y - origin.y, span),
          lesser<u32>(dense.z - origin.z, span)};
}

// `index` counts the places of all nodes of the level. A warp's are all in one node.
template <int LEVEL> DEVICE void write_place(char* grid, const Params& p, i64 index) {
  constexpr int BITS = side_bits(LEVEL), LAST = (1 << BITS) - 1, BELOW = span_bits(LEVEL - 1);
  constexpr int MASK_WORDS = places(LEVEL) / 32, STATISTICS = 32 + 8 * MASK_WORDS;
  const u32 place = index % places(LEVEL);
  const Voxel origin = p.nodes[LEVEL].origin(index / places(LEVEL), LEVEL);
  const Voxel child{origin.x + (place >> 2 * BITS << BELOW),
                    origin.y + ((place >> BITS & LAST) << BELOW),
                    origin.z + ((place & LAST) << BELOW)};
  const bool has_child = child.x < p.dense.x && child.y < p.dense.y && child.z < p.dense.z;
  const i64 start = start_of<LEVEL>(p, origin);
  char* node = grid + start;

  u64* entry = (u64*)(node + table_start(LEVEL)) + place * PLACE_WORDS;
  entry[0] = has_child ? start_of<LEVEL - 1>(p, child) - start : p.background[0];
  if (PLACE_WORDS > 1) entry[1] = p.background[1];
  const u32 children = __ballot_sync(ALL_LANES, has_child);
  if (lane_index() == 0) {
    u32* masks = (u32*)(node + 32) + place / 32;
    masks[0] = 0;  // no place is active as a whole
    masks[MASK_WORDS] = children;
  }
  if (place < (table_start(LEVEL) - STATISTICS) / 4) ((u32*)(node + STATISTICS))[place] = 0;
  if (place) return;

  const Voxel size = filled(p.dense, origin, LEVEL);
  ((Word16*)node)[0] = {origin.x, origin.y, origin.z, origin.x + size.x - 1};
  ((Word16*)node)[1] = {origin.y + size.y - 1, origin.z + size.z - 1, HAS_BOX, 0};
  if (LEVEL == UPPER) {
    constexpr int SPAN = span_bits(UPPER), KEY_BITS = 21;
    u64* tile = (u64*)(grid + 8 * HEAD_WORDS + index / places(UPPER) * ROOT_TILE_BYTES);
    const u64 x = origin.x >> SPAN, y = origin.y >> SPAN, z = origin.z >> SPAN;
    tile[0] = x << 2 * KEY_BITS | y << KEY_BITS | z;
    tile[1] = start - HEADER_BYTES;
    tile[2] = tile[3] = 0;
  }
}

// A word of what comes before a leaf's values: its box, then a bit for each active voxel.
DEVICE Word16 leaf_header(const Voxel& origin, const Voxel& size, u32 word) {
  if (word == 0) {
    const u32 last = (size.x - 1) | (size.y - 1) << 8 | (size.z - 1) << 16;
    return {origin.x, origin.y, origin.z, last | HAS_BOX << 24};
  }
  const u64 plane = (0x0101010101010101ull >> 64 - 8 * size.y) * ((1 << size.z) - 1);
  const u64 even = 2 * word - 2 < size.x ? plane : 0, odd = 2 * word - 1 < size.x ? plane : 0;
  return {(u32)even, (u32)(even >> 32), (u32)odd, (u32)(odd >> 32)};
}

DEVICE void write_leaf(const u32* values, char* grid, const Params& p, i64 index) {
  const Voxel origin = p.nodes[LEAF].origin(index, LEAF);
  LeafShare share;
#pragma unroll
  for (int part = 0; part < 4; ++part) {
    const int component = (own_word() * 4 + part) % COMPONENTS;
    const u32 background = component == 2 ? p.background[1] : p.background[0] >> 32 * component;
#pragma unroll
    for (int x = 0; x < 8; ++x) share.word[x].part[part] = background;
  }
  share.load(values, p.dense, origin);

  char* leaf = grid + start_of<LEAF>(p, origin);
  if (own_word() < table_start(LEAF) / 16)
    store_word((Word16*)leaf + own_word(),
               leaf_header(origin, filled(p.dense, origin, LEAF), own_word()));
#pragma unroll
  for (int x = 0; x < 8; ++x) store_word(share.place(leaf, x), share.word[x]);
}

extern "C" __global__ void __launch_bounds__(THREADS) lookback_volume_build(Call call, Params p) {
  char* grid = (char*)call.array[1];
  if (blockIdx.x >= p.node_blocks) {
    const i64 index = (blockIdx.x - p.node_blocks) * LEAVES + own_leaf();
    if (index < p.nodes[LEAF].count) write_leaf((const u32*)call.array[0], grid, p, index);
    return;
  }
  if (blockIdx.x == 0)
    for (int i = threadIdx.x; i < HEAD_WORDS; i += THREADS) ((u64*)grid)[i] = p.head[i];
  const i64 upper = (i64)blockIdx.x * THREADS + threadIdx.x;
  const i64 lower = upper - p.nodes[UPPER].count * places(UPPER);
  if (lower < 0) write_place<UPPER>(grid, p, upper);
  else if (lower < p.nodes[LOWER].count * places(LOWER)) write_place<LOWER>(grid, p, lower);
}
