// How segments are shared out. The offsets and the elements make one sequence, in which each offset
// comes just before the element that it points to, and takes the places of WEIGHT elements. A tile
// is an equal piece of that sequence, so it has no more to read than another, however long or short
// the segments are. Few offsets take no places, so that the tiles' elements are known beforehand.
//
// Traits: Offset, OFFSETS_RANK, WEIGHT (0 for few offsets).
#pragma once
#include "core/types.cuh"

// Where a tile begins. segment_cuts.cu leaves one for each in `Call::scratch`, and one for the end.
struct Cut {
  i64 offset;   // the number of its first
  i64 element;  // likewise, but with a WEIGHT only those in segments count
  i64 start;    // of the segment that runs into it
};

// Where in the sequence the `nth` offset begins.
DEVICE i64 place_of(i64 nth, i64 offset) { return offset + nth * WEIGHT; }

// The first slot bears the tag of segment_cuts.cu if that found a bad offset. The look-back has
// those from the next sector on.
constexpr int VERDICT_SLOTS = 4;
