"""The arithmetic ceilings of a roofline, and the precision that says which one a case has."""

import contextlib
import importlib.util
import statistics
from collections.abc import Iterator
from functools import partial
from typing import Any

from ..messages import describe
from ..record.case import PRECISIONS
from .host import Action, Host
from .sampling import QUICK

SIDES = (512, 2048, 4096, 8192)  # of the square matrices
LONG_ENOUGH = 2e-3  # seconds; a larger product is then no nearer the ceiling
_DTYPES = {"tf32": "float32"}


def measure_ceilings(backend: Host) -> tuple[dict[str, float], list[str]]:
    """FLOP/s, from the quickest matrix product in each precision, and notes."""
    rates, notes = {}, []
    for precision in PRECISIONS:
        try:
            rates[precision] = float(f"{max(_rates(backend, precision)):.4g}")
        except NotImplementedError:
            continue
        except Exception as error:
            notes.append(f"The roofline has no ceiling for {precision}: {describe(error)}")
    return rates, notes


def _rates(backend: Host, precision: str) -> Iterator[float]:
    for side in SIDES:
        with _product(backend, precision, side) as call:
            call()
            seconds = statistics.median(backend.time(call, None, QUICK).values)
        yield 2 * side**3 / seconds
        if seconds > LONG_ENOUGH:
            return


@contextlib.contextmanager
def _product(backend: Host, precision: str, side: int) -> Iterator[Action]:
    """Of zeros, which draw the least power, so that no real input is quicker."""
    torch: Any = None
    if backend.on_gpu and importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
    if torch is None or not torch.cuda.is_available():
        # NumPy has no quick float16, and CuPy neither TF32 nor bfloat16.
        if precision not in ("float64", "float32", *["float16"] * backend.on_gpu):
            raise NotImplementedError
        arrays = [backend.xp.full((side, side), 0, precision) for _ in range(3)]
        yield partial(backend.xp.matmul, *arrays[:2], out=arrays[2])
        return
    if precision in ("tf32", "bfloat16") and torch.cuda.get_device_capability() < (8, 0):
        raise NotImplementedError
    dtype = getattr(torch, _DTYPES.get(precision, precision))
    left, right, out = torch.zeros(3, side, side, dtype=dtype, device="cuda")
    usual = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high" if precision == "tf32" else "highest")
    try:
        yield partial(torch.mm, left, right, out=out)
    finally:
        torch.set_float32_matmul_precision(usual)


def precision_of(case: Any) -> str:
    """`self.precision`, or else the one floating-point type of the case's arrays. May be empty."""
    if isinstance(named := getattr(case, "precision", None), str) and named in PRECISIONS:
        return named
    # Looked up in the class, since any object of a user's may lie here.
    arrays = (value for value in vars(case).values() if hasattr(type(value), "dtype"))
    found = {str(array.dtype).removeprefix("torch.") for array in arrays} & set(PRECISIONS)
    return found.pop() if len(found) == 1 else ""
