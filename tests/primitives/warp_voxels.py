"""Warp, on the CPU, as the oracle for NanoVDB grids. Import it only if Warp is installed."""

import numpy as np
import warp as wp

wp.set_module_options({"enable_backward": False})


@wp.kernel
def _look_up(grid: wp.uint64, at: wp.array(dtype=wp.vec3i), kind: int, out: wp.array2d(dtype=int)):
    n = wp.tid()
    i, j, k = at[n][0], at[n][1], at[n][2]
    if kind == 0:
        out[n, 0] = wp.volume_lookup_i(grid, i, j, k)
    elif kind == 1:
        out[n, 0] = wp.cast(wp.volume_lookup_f(grid, i, j, k), wp.int32)
    else:
        vector = wp.volume_lookup_v(grid, i, j, k)
        for c in range(3):
            out[n, c] = wp.cast(vector[c], wp.int32)


def opened(buffer):
    return wp.Volume(wp.array(buffer, dtype=wp.uint8, device="cpu"))


def voxels(buffer, points):
    """What Warp finds by walking the tree: a row of components for each point."""
    volume = opened(buffer)
    kind = ["int32", "float", "Vec3f"].index(volume.get_grid_info().type_str)
    out = wp.zeros((len(points), 3 if kind == 2 else 1), dtype=int, device="cpu")
    at = wp.array(np.ascontiguousarray(points, np.int32), dtype=wp.vec3i, device="cpu")
    wp.launch(_look_up, len(points), [volume.id, at, kind, out], device="cpu")
    return out.numpy().view(np.float32 if kind else np.int32).copy()


def allocated(origins, background):
    """A Volume with a leaf at each of these."""
    tiles = wp.array(np.ascontiguousarray(origins, np.int32), dtype=wp.int32, device="cpu")
    return wp.Volume.allocate_by_tiles(tiles, 1.0, bg_value=background, device="cpu")
