"""The scale on which series are analysed: one where a difference is a relative change."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Scale:
    """Logarithmic, or linear in units of `typical` when a value is zero or negative."""

    typical: float | None = None

    @classmethod
    def of(cls, values: Floats) -> Self:
        if (values > 0).all():
            return cls()
        sizes = np.abs(values[values != 0])
        return cls(max(float(np.median(sizes)), float(sizes.max()) / 1e6) if len(sizes) else 1.0)

    def forward(self, values: Floats) -> Floats:
        return np.log(values) if self.typical is None else values / self.typical

    def back(self, y: float) -> float:
        # Rounding gives an exact series its own numbers back, and a level of zero as zero.
        if self.typical is None:
            return float(f"{math.exp(min(y, 709.0)):.12g}")
        return float(f"{round(y, 12) * self.typical:.11g}")
