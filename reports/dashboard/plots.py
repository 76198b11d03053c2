"""The two kinds of picture: a sweep, and a heat map of change over a sweep."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.ticker import LogLocator, MaxNLocator
from numpy.typing import ArrayLike, NDArray

from reports.dashboard.canvas import (
    BETTER,
    COLOURS,
    INK,
    MARKERS,
    WIDTH,
    WORSE,
    Canvas,
    Style,
    clipped,
)
from reports.dashboard.sweeps import Sweep
from reports.text import scale_for

Floats = NDArray[np.float64]

_CHARACTER = 0.075  # inches, about, in tick labels
_FULL_COLOUR = 0.25  # the change at which a heat map's colour is strongest
_HEAT_KEY = {"25% worse": 0.25, "5% worse": 0.05, "5% better": -0.05, "25% better": -0.25}
_UPRIGHT: Style = {"rotation": 0, "rotation_mode": "anchor", "ha": "center"}  # ticks are reused


def plot_sweep(
    canvas: Canvas, path: Path, sweep: Sweep, values: Floats, label: str, unit: str
) -> None:
    """`values` has one entry per case. A unit of `%` or `×` gets a line at parity."""
    positions = np.array(sweep.positions or range(len(sweep.labels)), float)
    wide = positions[0] > 0 and positions[-1] >= 8 * positions[0]
    x = np.log2(positions) if wide else positions
    shown = values[[case for line in sweep.lines.values() for case in line.values()]]
    joined = "-" if sweep.positions else ""
    styles: dict[str, Style] = {
        line: {"color": colour, "marker": marker, "linestyle": joined}
        for line, colour, marker in zip(sweep.lines, COLOURS, MARKERS, strict=False)
    }
    with canvas.drawing(path, styles if any(styles) else {}) as axes:
        parity = {"%": 100.0, "×": 1.0}.get(unit)
        shown = np.append(shown[np.isfinite(shown)], parity or [])
        place = _value_axis(axes, shown, label, unit)
        if parity:
            axes.axhline(parity, color=INK, linewidth=0.8, linestyle=":")
        for n, (line, style) in enumerate(styles.items()):
            columns, cases = np.array(sorted(sweep.lines[line].items())).T
            known = np.isfinite(values[cases])
            nudge = 0 if sweep.positions else 0.5 * ((n + 0.5) / len(styles) - 0.5)
            axes.plot(x[columns][known] + nudge, place(values[cases][known]), **style)
        margin = 0.04 * np.ptp(x) if sweep.positions else 0.5
        axes.set_xlim(x[0] - margin, x[-1] + margin)
        _column_ticks(axes, sweep, x, WIDTH - 0.8)


def plot_heat_map(canvas: Canvas, path: Path, sweep: Sweep, changes: Floats, worse: Floats) -> None:
    """`changes` are fractions, one per case, and `worse` is the sign of a bad one."""
    names = [clipped(line, 36) for line in sweep.lines]
    left = 0.15 + 0.066 * max(map(len, names))
    room = WIDTH - left - 0.14
    swatch: Style = {"linewidth": 8, "solid_capstyle": "butt"}
    key = {name: {"color": _heat(size), **swatch} for name, size in _HEAT_KEY.items()}
    cell = np.array([(-0.48, -0.46), (0.48, -0.46), (0.48, 0.46), (-0.48, 0.46)])
    with canvas.drawing(path, key, 0.26 * len(names), left) as axes:
        corners, colours = [], []
        for row, line in enumerate(sweep.lines.values()):
            for column, case in line.items():
                corners.append(cell + (column, row))
                colours.append(_heat(changes[case] * worse[case]))
                if room / len(sweep.labels) > 0.3 and abs(changes[case]) >= 0.01:
                    text = f"{changes[case]:+.0%}" if abs(changes[case]) < 10 else ">10×"
                    axes.text(column, row, text, ha="center", va="center", fontsize=7)
        axes.add_collection(PolyCollection(corners, facecolors=colours, linewidths=0))
        axes.set_yticks(range(len(names)), names, fontsize=8)
        axes.set(xlim=(-0.5, len(sweep.labels) - 0.5), ylim=(len(names) - 0.5, -0.5))
        axes.grid(False)
        _column_ticks(axes, sweep, np.arange(len(sweep.labels), dtype=float), room)


def _heat(badness: float) -> tuple[float, float, float, float]:
    """Transparent, so that no change looks like the page in both schemes."""
    strength = min(abs(badness) / _FULL_COLOUR, 1)
    if strength < 0.02:
        return to_rgba(COLOURS[6], 0.1)
    return to_rgba(WORSE if badness > 0 else BETTER, 0.05 + 0.6 * strength**0.7)


def _value_axis(axes: Axes, values: Floats, label: str, unit: str) -> Callable[[ArrayLike], Floats]:
    """Set up the y axis, and return the function that places values on it."""
    low, high = np.clip([values.min(), values.max()], -1e150, 1e150).tolist()
    logarithmic = low > 1e-150 and high > 20 * low and unit in ("seconds", "bytes")
    divisor, name = scale_for(math.sqrt(low * high) if logarithmic else max(high, -low), unit)
    low, high = low / divisor, high / divisor
    if logarithmic:
        limits = low / 1.4, high * 1.4
        locator = LogLocator(subs=(1,) if high > 300 * low else (1, 3), numticks=9)
        candidates = locator.tick_values(*limits)
    else:
        pad = max(0.1 * (high - low), 0.01 * max(high, -low), 1e-150) if high or low else 1.0
        limits = (0, max(1.08 * high, pad)) if low >= 0 else (low - pad, high + pad)
        candidates = MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(*limits)

    def place(value: ArrayLike) -> Floats:
        scaled = np.clip(value, -1e150, 1e150) / divisor
        return np.asarray(np.log10(np.maximum(scaled, 1e-300)) if logarithmic else scaled)

    ticks = np.array([tick for tick in candidates if limits[0] <= tick <= limits[1]])
    labels = [f"{tick:,.6g}" if abs(tick) < 1e5 else f"{tick:.3g}" for tick in ticks]
    axes.set_yticks(place(ticks * divisor), [t.replace("e+0", "e") for t in labels], fontsize=9)
    axes.set_ylim(*place(np.array(limits) * divisor))
    axes.set_ylabel(clipped(f"{label} ({name})" if name else label, 34))
    axes.grid(True, axis="y")
    return place


def _column_ticks(axes: Axes, sweep: Sweep, x: Floats, room: float) -> None:
    """Label as many columns as fit. A name cannot be guessed from its neighbours, so it slants."""
    inches = room / np.ptp(axes.get_xlim())
    labels = [clipped(label, 15) for label in sweep.labels]
    width = _CHARACTER * (max(map(len, labels)) + 1)
    style: Style = _UPRIGHT | {"fontsize": 9}
    if not sweep.positions and width > inches:
        width, style = 0.22, style | {"rotation": 25, "ha": "right", "fontsize": 7.5}
    else:
        axes.set_xlabel(clipped(sweep.axis, 50))
    kept = [0]
    for i in range(1, len(x)):
        if (x[i] - x[kept[-1]]) * inches >= width:
            kept.append(i)
    axes.set_xticks(x[kept], [labels[i] for i in kept], **style)
