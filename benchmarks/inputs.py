"""Seeded random inputs, made where they are used: `xp` is CuPy or NumPy."""

import functools
import math
from pathlib import Path
from typing import Any

import numpy as np

Array = Any


def random_bits(xp: Any, count: int, dtype: str, seed: int = 0) -> Array:
    """Integers spread evenly over the whole range of `dtype`."""
    length = math.ceil(count * np.dtype(dtype).itemsize / 8)
    if xp is np:
        words = np.random.PCG64(seed).random_raw(length)
    else:
        words = xp.empty(length, "uint64")
        arguments = (words, np.uint64(length), np.uint64(seed))
        _generator(xp)((math.ceil(length / 256),), (256,), arguments)
    return words.view(dtype)[:count]


@functools.cache
def _generator(xp: Any) -> Any:
    return xp.RawKernel(Path(__file__).with_name("inputs.cu").read_text(), "random_words")


def summands(xp: Any, count: int, dtype: str, seed: int = 0) -> Array:
    """Values whose sums and inner products do not depend on the order of adding.

    Integers wrap. Floats are odd eighths between -1 and 1 with mean zero, so that even 2^28 of
    them add up without rounding in float32. An answer can then be required to be exact, and one
    lost element shows.
    """
    if np.dtype(dtype).kind != "f":
        return random_bits(xp, count, dtype, seed)
    values = ((random_bits(xp, count, "int8", seed) >> 4) | 1).astype(dtype)
    values *= 0.125
    return values


def sort_keys(xp: Any, count: int, dtype: str, distribution: str) -> Array:
    if distribution == "normal":  # Box and Muller's transform
        u, v = ((random_bits(xp, count, "uint32", seed) + 0.5) / 2**32 for seed in (0, 1))
        return (xp.sqrt(-2 * xp.log(u)) * xp.cos(2 * math.pi * v)).astype(dtype)
    keys = random_bits(xp, count, dtype)
    match distribution:
        case "full":
            return keys
        case "21-bit" | "40-bit":  # as the numbers of cells in a grid are
            return keys & ((1 << int(distribution[:2])) - 1)
        case "sorted":
            return xp.sort(keys)
        case "nearly-sorted":  # one key in 64 is out of place
            return xp.where(random_bits(xp, count, "uint8", 1) < 4, keys, xp.sort(keys))
        case "few":
            return keys[:100][random_bits(xp, count, "uint32", 1) % 100]
        case "exponential":
            uniform = (random_bits(xp, count, "uint32") + 0.5) / 2**32
            return (-xp.log(uniform) * 2**20).astype(dtype)
        case "constant":
            return xp.full(count, 123456789, dtype)
        case "skewed":  # each bit is set in one key of 16
            for seed in (1, 2, 3):
                keys &= random_bits(xp, count, dtype, seed)
            return keys
        case "clustered":  # 16 tight clusters, so that the leading digits tell few keys apart
            return keys & ~(((1 << (8 * keys.itemsize - 20)) - 1) << 16)
    raise ValueError(f"unknown distribution {distribution!r}")


def segment_offsets(count: int, shape: int | str) -> Array:
    """Host offsets of segments that tile `count` items. A number is their mean length."""
    if shape == count:
        return np.array([0, count], "int32")
    rng = np.random.default_rng(0)
    draws = 1024
    while True:
        if isinstance(shape, int):
            draws = max(draws, count // shape * 17 // 16)
            lengths = rng.integers((shape + 1) // 2, shape * 3 // 2, draws, endpoint=True)
        elif shape == "power-law":
            lengths = np.minimum(rng.zipf(1.6, draws), count // 8)
        elif shape == "mostly-empty":
            lengths = rng.integers(128, 384, draws) * (rng.random(draws) < 0.05)
        else:
            raise ValueError(f"unknown segment shape {shape!r}")
        ends = np.cumsum(lengths)
        if ends[-1] >= count:
            return np.concatenate([[0], ends[ends < count], [count]]).astype("int32")
        draws *= 4
