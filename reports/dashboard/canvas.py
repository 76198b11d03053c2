"""matplotlib figures as small SVG files that follow the reader's light or dark scheme."""

import functools
import io
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

Style = dict[str, Any]  # the properties of a line

# Okabe and Ito's palette. Markers differ too, so colour is never the only cue.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c8c", "#b8a800")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
BETTER, WORSE = COLOURS[0], COLOURS[5]
INK, RULE, PAPER = "#24292f", "#d8dee4", "#fffffe"

WIDTH = 4.8  # inches; about a phone's width at full size
_LEGEND_ROW = 0.19
_DARK = {INK: "#d5dbe1", RULE: "#363d46", PAPER: "#151a21", BETTER: "#3d9fe0", WORSE: "#f07f35"}
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "text.parse_math": False,  # a `$` in a name is a dollar sign
    "svg.fonttype": "none",
    "svg.hashsalt": "lookback",
    "figure.facecolor": PAPER,
    "axes.facecolor": PAPER,
    "axes.axisbelow": True,
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.major.pad": 1,
    "ytick.major.pad": 0,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
}
_IN_STYLE = re.compile(r'style="[^"<>]*"')
_THEMED = re.compile("|".join(_DARK))
_SHEET = (
    "svg{{{}}}@media(prefers-color-scheme:dark){{svg{{{}}}}}".format(
        *(
            ";".join(f"--c{light[1:]}:{shade}" for light, shade in zip(_DARK, shades, strict=True))
            for shades in (_DARK.keys(), _DARK.values())
        )
    )
    + "text{font-family:system-ui,sans-serif!important}"
)


def clipped(text: str, length: int) -> str:
    """Cut from the middle: both ends of a name tell it from its neighbours."""
    half = (length - 1) // 2
    return text if len(text) <= length else f"{text[:half]}…{text[-half:]}"


@contextmanager
def own_style() -> Iterator[None]:
    """For all drawing. It is too slow to set for each plot."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()  # a user's matplotlibrc may ask for TeX or for other colours
        mpl.rcParams.update(_STYLE)
        # The browser draws the text, in its own fonts.
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does")
        yield


class Canvas:
    """One figure, drawn on again and again: making axes and ticks is half of a plot's cost."""

    @functools.cached_property
    def _axes(self) -> Axes:
        return Figure().add_axes((0, 0, 1, 1))

    @contextmanager
    def drawing(
        self, path: Path, legend: Mapping[str, Style], height: float = 2.2, left: float = 0.66
    ) -> Iterator[Axes]:
        """Yield empty axes with linear scales, then save them. Sizes are in inches."""
        labels = [clipped(label, 62) for label in legend]
        slot = 0.45 + 0.066 * max(map(len, labels), default=0)
        columns = max(1, min(len(labels), int(WIDTH / slot)))
        rows = -(-len(labels) // columns)
        below = 0.5 + _LEGEND_ROW * rows
        total, width = below + height + 0.1, WIDTH - left - 0.14
        axes = self._axes
        figure = axes.figure
        assert isinstance(figure, Figure)
        for artist in (*axes.lines, *axes.collections, *axes.texts):
            artist.remove()
        figure.set_size_inches(WIDTH, total)
        axes.set_position((left / WIDTH, below / total, width / WIDTH, height / total))
        axes.set(xlabel="", ylabel="", autoscale_on=False)
        # Whatever is placed by hand need not be measured, and measuring text is slow.
        axes.xaxis.set_label_coords(0.5, -0.25 / height)
        axes.yaxis.set_label_coords((0.17 - left) / width, 0.5)
        axes.set_title("", y=1)
        inches: Style = {"transform": figure.dpi_scale_trans, "clip_on": False}
        for n, (label, style) in enumerate(zip(labels, legend.values(), strict=True)):
            x = max(WIDTH - columns * slot, 0) / 2 + slot * (n % columns) + 0.1
            y = _LEGEND_ROW * (rows - n // columns - 0.4)
            axes.add_line(Line2D([x, x + 0.1, x + 0.2], [y] * 3, markevery=[1], **style, **inches))
            axes.text(x + 0.26, y - 0.04, label, fontsize=8.5, **inches)
        yield axes
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata={"Date": None})
        path.write_text(_themed(text.getvalue()), encoding="utf-8")


def _themed(svg: str) -> str:
    svg = re.sub(r"\n\s+", "\n", svg[svg.index("<svg") :])
    svg = re.sub(r"<metadata>.*?</metadata>\n", "", svg, count=1, flags=re.DOTALL)
    svg = _IN_STYLE.sub(lambda m: _THEMED.sub(lambda c: f"var(--c{c[0][1:]})", m[0]), svg)
    return svg.replace("</style>", _SHEET + "</style>", 1)
