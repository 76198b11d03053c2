// The sum of all earlier tiles, in the same pass that produces them.
//
// Tiles are the leaves of a tree with 2^bits children a node. Every tile publishes its own sum,
// and the last tile under a node publishes that node's. The tiles before tile t are then covered
// by the left siblings of t and of its ancestors. Which sums meet in which order depends on t
// alone, so floats repeat bit for bit, and no chain of waits is longer than the tree is deep.
#pragma once
#include "grid/slots.cuh"

struct Tree {
  i64 leaves;  // tiles less one: nobody reads the last tile's sum
  i64 bits;
  i64 pitch;   // slots from one node to the next
};

struct TilePlace {
  u32 tile;
  u32 first_tile;   // where the line that runs into this tile began
  bool restarts;    // a line begins in this tile, and its own sum counts from the latest such
  bool needs_sum;   // false spares the wait, and the result is then meaningless
};

// Brings the slots that a tile will publish into L2. Done while the tile loads, it spares later
// tiles a wait for memory.
DEVICE void warm_slots(const u64* slots, const Tree& tree, u32 tile) {
  const u32 last_child = (1u << tree.bits) - 1;
#pragma unroll 1
  for (u32 nodes = tree.leaves; tile < nodes; nodes >>= tree.bits, tile >>= tree.bits) {
    prefetch_sector(slots + (u64)tile * (u32)tree.pitch);
    if ((tile & last_child) != last_child) break;
    slots += (u64)nodes * (u32)tree.pitch;
  }
}

// `lanes` threads share the work; `total` must give the sum of their arguments to those that
// want the result, and to the one `publisher`, which alone needs `own`, the tile's sum.
// `meanwhile` runs once, when no later tile waits for this one any more.
template <int BATCH, class T, class Total, class Work = NoWork>
DEVICE T look_back(u64* slots, u32 tag, const Tree& tree, const TilePlace& place, const T& own,
                   bool publisher, int lane, int lanes, Total total, Work meanwhile = {}) {
  const int bits = tree.bits;
  const u32 last_child = (1u << bits) - 1;

  const auto node = [&](int level, u32 index) {
#pragma unroll 1
    for (int below = 0; below < level; ++below) index += (u32)tree.leaves >> below * bits;
    return slots + (u64)index * (u32)tree.pitch;
  };
  const auto left_siblings = [&](int level, int levels) {
    return total(gather<T, BATCH>(tag, levels << bits, lane, lanes, [&](int j) -> const u64* {
      const int at = level + (j >> bits);
      const u32 ancestor = place.tile >> at * bits;
      const u32 sibling = (ancestor & ~last_child) | (j & last_child);
      const bool wanted = sibling < ancestor && sibling >= place.first_tile >> at * bits;
      return wanted ? node(at, sibling) : nullptr;
    }));
  };

  // Publish every node that ends here before waiting for anything higher up, or the waits would
  // chain from node to node. The levels that remain are then read all at once.
  T before{};
  const bool has_readers = place.tile < tree.leaves;
  for (int level = 0;; ++level) {
    const u32 index = place.tile >> level * bits;
    if (publisher && has_readers)
      publish(node(level, index), tag, place.restarts ? own : before + own);
    const bool ends_parent = has_readers && (index & last_child) == last_child;
    if (!ends_parent) meanwhile();
    if (!ends_parent && (!index || !place.needs_sum)) return before;
    const u64 apart = index ^ place.first_tile >> level * bits;  // no higher node is wanted
    int levels = 1;
#pragma unroll 1
    while (!ends_parent && apart >> levels * bits) ++levels;
    before = left_siblings(level, levels) + before;
    if (!ends_parent) return before;
  }
}
