"""The cases of each table. A function's name is that of its region in the page."""

from collections.abc import Callable, Iterable
from itertools import product

import numpy as np

from reports.text import count, quantity

from .cells import (
    LEAD,
    SHARE,
    Cases,
    column,
    lead_of,
    peer_time,
    power,
    race,
    ratio,
    share_of,
    table,
)
from .run import Measured, Missing, Run

TABLES: dict[str, Callable[[Run], str]] = {}

_LEVEL = 0.98  # a smaller loss is within the noise
_ALL = "Time", SHARE, "CUB", "CuPy", "PyTorch", LEAD
_NO_CUB = tuple(heading for heading in _ALL if heading != "CUB")
_NO_SHARE = tuple(heading for heading in _ALL if heading != SHARE)
_GIB = 2**30
_SQUARE = "16384x16384"
_SHAPES = _SQUARE, "67108864x3", "3x67108864", "2097152x100", "262144x1001", "512x1001x511"
_NARROW = "uint8", "float16", "float32"
_WIDTHS = 3, 35, 131, 501, 1001
_TOP_K_ROWS = ["1x151936 k=50", "64x151936 k=50", "1024x128256 k=50", "512x131072 k=2048"]
_TOP_K_ROWS += ["16384x4096 k=64", "262144x256 k=8"]
_TOP_K_DATA = "float16 random", "int64 random", "float32 rising", "float32 few", "float32 masked"


def _region(write: Callable[[Run], str]) -> Callable[[Run], str]:
    TABLES[write.__name__] = write
    return write


def _flat(run: Run, benchmark: str, **powers: Iterable[int]) -> Cases:
    return [
        (f"2^{n} {dtype} elements", run.case(benchmark, dtype, 2**n))
        for dtype in powers
        for n in powers[dtype]
    ]


def _along(run: Run, operation: str, small: bool, view_axes: Iterable[int | None]) -> Cases:
    def label(shape: str, axis: int | None) -> str:
        return f"{shape} float32, " + ("no axis" if axis is None else f"axis {axis}")

    plain = [("256x4096", 1)] * small + list(product(_SHAPES, (0, 1)))
    return [(label(*each), run.case(f"{operation}Axis", *each)) for each in plain] + [
        (f"{label(_SQUARE, axis)}, {view} view", run.case(f"{operation}View", _SQUARE, axis, view))
        for axis, view in product(view_axes, ("offset", "transposed"))
    ]


@_region
def scan_flat(run: Run) -> str:
    sizes = {"int32": (10, 16, 20, 24, 28), "float32": (20, 24, 28)}
    cases = _flat(run, "Scan", **sizes, int64=[27], float64=[27], uint8=[28], float16=[28])
    return race(cases, *_ALL)


@_region
def scan_axes(run: Run) -> str:
    return race(_along(run, "Scan", False, (None, 0, 1)), *_NO_CUB)


@_region
def sum_flat(run: Run) -> str:
    return race(_flat(run, "Sum", float32=(16, 20, 24, 28), float64=[27]), *_ALL)


@_region
def sum_axes(run: Run) -> str:
    return race(_along(run, "Sum", True, (0, 1)), *_NO_CUB)


@_region
def inner(run: Run) -> str:
    flat = _flat(run, "Inner", float32=(16, 20, 24, 28), float64=[27])
    return race([*flat, *_along(run, "Inner", True, (0, 1))], *_NO_CUB)


@_region
def odd_widths(run: Run) -> str:
    rows = []
    for (axis, way), name, dtype in product(
        enumerate(("down the columns", "along the rows")), ("Scan", "Sum"), _NARROW
    ):
        cases = [run.case(f"{name}Width", dtype, width, axis, _GIB) for width in _WIDTHS]
        rows.append([f"{name} of {dtype} {way}", *column(cases, SHARE)])
    return table(["Case", *(f"{width} columns" for width in _WIDTHS)], rows)


@_region
def extremes(run: Run) -> str:
    shapes = {f"2^{n} float32": f"{2**n} flat" for n in (16, 20, 28)}
    shapes |= {f"{_SQUARE} float32, axis {axis}": f"{_SQUARE} {axis}" for axis in (0, 1)}
    cases = [
        (f"{name} of {label}", run.case(benchmark, "float32", shapes[label]))
        for name, benchmark in (("Argmax", "ArgMax"), ("Running max", "RunningMax"))
        for label in shapes
    ]
    return race(cases, *_ALL)


@_region
def segmented_sums(run: Run) -> str:
    chosen = [(32, 16), *product((1, 4, 32, 1000, 2**20, "power-law"), [26])]
    cases = []
    for (name, benchmark), (shape, n) in product(
        (("Totals", "SegmentedReduce"), ("Scan", "SegmentedScan")), chosen
    ):
        label = f"mean length {power(shape)}" if isinstance(shape, int) else f"{shape} lengths"
        case = run.case(benchmark, "float32", shape, 2**n)
        cases.append((f"{name} of 2^{n} float32, {label}", case))
    return race(cases, *_ALL)


@_region
def run_length(run: Run) -> str:
    chosen = (1, 28), (2, 28), (16, 16), (16, 20), (16, 28), (256, 28), (2**12, 28), (2**20, 28)
    cases = [
        (f"2^{n} int32 elements, mean run {power(mean)}", run.case("RunLength", mean, 2**n))
        for mean, n in chosen
    ]
    for dtype in ("uint8", "float32", "int64"):
        cases += [(f"2^28 {dtype} elements, mean run 16", run.case("RunLengthDtype", dtype, 2**28))]
    return race(cases, *_ALL)


@_region
def selection(run: Run) -> str:
    def int32(kept: int, n: int) -> tuple[str, Measured]:
        return f"2^{n} int32, {kept}% kept", run.case("Select", kept, 2**n)

    others = {
        "2^28 int32 with int32 flags": "int32 by int32",
        "2^30 uint8": "uint8 by bool",
        "2^27 int64": "int64 by bool",
    }
    cases = [int32(kept, 28) for kept in (1, 10, 50, 90, 99)]
    cases += [(f"{x}, 99% kept", run.case("SelectDtype", others[x], 99, _GIB)) for x in others]
    return race([*cases, int32(50, 20), int32(50, 16)], *_NO_SHARE)


@_region
def bincount(run: Run) -> str:
    chosen = [(256, "even", n) for n in (16, 20, 27)] + [(4096, "even", 27)]
    chosen += product((50_000, 150_000, 2**22), ("even", "skewed"), [27])
    cases = [
        (f"2^{n} {spread} int32 in {bins:,} bins", run.case("Bincount", bins, spread, 2**n))
        for bins, spread, n in chosen
    ]
    for dtype in ("uint8", "int64"):
        cases += [(f"2^27 even {dtype} in 256 bins", run.case("BincountDtype", dtype, 2**27))]
    return race(cases, *_ALL)


@_region
def volumes(run: Run) -> str:
    cases = [
        ("512^3 float32 values, copied into a grid", run.case("Volume", "copy", "float32", 2**27)),
        ("512^3 vectors, copied into a grid", run.case("Volume", "copy", "vec3", 2**27)),
        ("512^3 float32 values, into a new grid", run.case("Volume", "build", "float32", 2**27)),
    ]
    return race(cases, *_NO_CUB)


@_region
def cast(run: Run) -> str:
    pairs = ["float32 to float16", "int32 to float64", "uint8 to float32", "float64 to float32"]
    pairs += ["float16 to float32", "float32 to int32", "int64 to int8"]
    return race([(f"2^28 elements, {x}", run.case("Cast", x, 2**28)) for x in pairs], *_NO_CUB)


@_region
def radix_sort(run: Run) -> str:
    powers = {
        ("int32", "full"): (10, 13, 16, 20, 24, 27),
        ("int32", "21-bit"): (20, 24),
        ("float32", "normal"): (20, 24, 27),
        ("int64", "full"): (20, 24, 27),
        ("int64", "40-bit"): (24,),
    }
    cases = []
    for dtype, kind in powers:
        for n in powers[dtype, kind]:
            label = f"2^{n} pairs, {'random' if kind == 'full' else kind} {dtype} keys"
            cases.append((label, run.case("RadixSort", f"{dtype} {kind}", 2**n)))
    for dtype, kind in product(("int32", "int64"), ("sorted", "constant", "skewed", "clustered")):
        label = f"2^24 pairs, {kind} {dtype} keys"
        cases.append((label, run.case("RadixSortSkew", dtype, kind, 2**24)))
    return race(cases, *_NO_SHARE)


@_region
def row_sort(run: Run) -> str:
    cases = [
        (f"{rows:,} rows of {length}", run.case("RadixSortRows", rows, length))
        for rows, length in product((64, 262_144), (4, 16, 64))
    ]
    return race(cases, "Time", "CuPy", "PyTorch", LEAD)


@_region
def top_k(run: Run) -> str:
    sizes = (100, 27), (2048, 27), (100, 20)
    cases = [(f"2^{n}, k={k}", run.case("TopK", k, 2**n)) for k, n in sizes]
    cases += [(shape.replace(" ", ", "), run.case("TopKRows", shape)) for shape in _TOP_K_ROWS]
    cases += [(f"2^27, k=100, {kind}", run.case("TopKData", kind)) for kind in _TOP_K_DATA]
    return race(cases, "Time", SHARE, "CUB", "PyTorch", LEAD)


@_region
def segmented_sort(run: Run) -> str:
    means = 1, 2, 8, 32, 100, 256, 700, 2**11, 6000, 2**14, 2**16, 2**18, 2**20, 2**24
    chosen: dict[int, list[int | str]] = {
        24: [*means, "power-law", "mostly-empty"],
        16: [32, 2**11, 2**14, "power-law"],
    }
    cases, over_flat = [], []
    for n, shapes in chosen.items():
        flat = run.case("RadixSort", "int32 full", 2**n)
        for shape in shapes:
            if isinstance(shape, int):
                name, label = "SegmentedSort", f"mean segment length {power(shape)}"
            else:
                name, label = "SegmentedSortShape", f"{shape} segments"
            cases.append((f"2^{n} pairs, {label}", case := run.case(name, shape, 2**n)))
            over_flat.append(ratio(case.value / flat.require(peer_time(flat, "CUB"), "CUB peer")))
    more = [("Ours / CUB's flat sort", over_flat)]
    return race(cases, "Time", SHARE, "CUB", "CuPy", LEAD, more=more)


@_region
def drawn(run: Run) -> str:
    rows = []
    for noun, benchmark in ("scan", "ScanDrawn"), ("sum", "SumDrawn"), ("sort", "RadixSortDrawn"):
        cases, shares = run.cases(benchmark), [""] * 3
        if noun != "sort":  # which moves its bytes several times
            shares = [f"{x:.0%}" for x in np.quantile(list(map(share_of, cases)), (0, 0.1, 0.5))]
        leads = np.quantile(list(map(lead_of, cases)), (0, 0.5))
        rows.append([count(len(cases), noun), *shares, *map(ratio, leads)])
    header = f"{SHARE}, least", "Tenth percentile", "Median", f"{LEAD}, least", "Median"
    return table(["Cases", *header], rows)


@_region
def costs(run: Run) -> str:
    names = {
        "Scan": "scan",
        "Sum": "sum",
        "Inner product": "inner",
        "Segmented sum": "segmented reduce",
        "Segmented scan": "segmented scan",
        "Run-length encoding": "run-length",
        "Selection": "select",
        "Counting": "bincount",
        "NanoVDB volume": "volume",
        "Cast": "cast",
        "Radix sort": "sort",
        "Segmented sort": "segmented sort",
        "Top-k": "top-k",
    }
    more = []
    for cache in ("empty", "warm"):
        firsts = [run.case("FirstCall", name, cache) for name in names.values()]
        more.append((f"First call, {cache} cache", column(firsts, "Time")))
    scratch = [quantity(run.case("Scratch", name).value, "bytes") for name in names.values()]
    cases = [(label, run.case("WallTime", name)) for label, name in names.items()]
    return race(cases, "Wall time", "CuPy", "PyTorch", more=[*more, ("Scratch", scratch)])


@_region
def new_sizes(run: Run) -> str:
    kinds = {"cupy": "CuPy arrays", "torch": "PyTorch tensors"}
    cases = [
        (f"{name.capitalize()} of {kinds[library]}", run.case("NewSize", name, library))
        for name, library in product(("scan", "sum", "sort", "segmented sum", "top-k"), kinds)
    ]
    return race(cases, "Wall time", "PyTorch", LEAD)


@_region
def new_counts(run: Run) -> str:
    names = ["scan", "sum", "sum along an axis", "inner", "max", "cast", "run-length", "select"]
    names += ["bincount", "sort"]
    cases = [(name.capitalize(), run.case("NewCount", name, "torch")) for name in names]
    on_cupy = column([run.case("NewCount", name, "cupy") for name in names], "Wall time")
    return race(cases, "Wall time", "PyTorch", LEAD, more=[("On CuPy arrays", on_cupy)])


@_region
def losses(run: Run) -> str:
    lost = [case for case in run.cases() if case.lead < _LEVEL]
    which = f"the best peer's time was less than {_LEVEL} of Lookback's"
    if not lost:
        return f"The run has no case in which {which}."
    lost.sort(key=lambda case: (round(case.lead, 2), case.benchmark, case.params))
    rows = ([case.benchmark, case.params, ratio(case.lead)] for case in lost)
    heading = f"These are all the cases of the run in which {which}."
    return f"{heading}\n\n{table(['Benchmark', 'Case', LEAD], rows, labels=2)}"


@_region
def slow_layouts(run: Run) -> str:
    def row(
        label: str, columns: str, benchmark: str, dtypes: Iterable[str], *axes: Iterable[object]
    ) -> list[str]:
        cells = []
        for dtype in dtypes:
            shares = [share_of(run.case(benchmark, dtype, *x, _GIB)) for x in product(*axes)]
            cells.append(f"{min(shares):.0%} to {max(shares):.0%}")
        return [label, columns, *cells, *[""] * (4 - len(cells))]

    every, widths, odd = (*_NARROW, "float64"), (35, 131, 1001), "35 to 1001"
    wider = "uint8 to int16", "float16 to float32", "int32 to int64"
    broad, small = ((3, 9), [1_000_001]), ([40], (35, 1001))
    rows = [
        row("Scan of a contiguous matrix", odd, "ScanWidth", _NARROW, _WIDTHS[1:], [0]),
        row("Scan in place", odd, "ScanLayout", every, widths, ["in place"]),
        row("Scan of padded rows", odd, "ScanLayout", every, widths, ["padded"]),
        row("Scan into a dtype twice as wide", "3 to 1001", "ScanWidening", wider, (3, 131, 1001)),
        row("Scan of a batch of 3 or 9 rows", "1,000,001", "ScanBatch", _NARROW, *broad),
        row("Sum of a batch of 3 or 9 rows", "1,000,001", "SumBatch", _NARROW, *broad),
        row("Sum of a batch of 40 rows", "35 or 1001", "SumBatch", _NARROW, *small),
    ]
    return table(["Case", "Columns", *(f"{n}-byte elements" for n in (1, 2, 4, 8))], rows, 2)


def hardware(run: Run, cub: str) -> str:
    """`cub` is the version of its headers, which a run does not record."""
    source, cases = run.source, run.cases()
    if not source.copy_bandwidth:
        raise Missing("copy bandwidth was not measured")

    def version(*distributions: str) -> str:
        found = (source.dependencies.get(name) for name in distributions)
        return ".".join(next(filter(None, found), "").split(".")[:2])

    versions = {
        "NVRTC": version("nvidia-cuda-nvrtc", "nvidia-cuda-nvrtc-cu12"),
        "CuPy": version("cupy-cuda13x", "cupy-cuda12x", "cupy"),
        "PyTorch": version("torch"),
        "CUB": cub,
    }
    facts = {
        "GPU": source.gpu,
        "Driver": source.driver,
        **{name: found or "not recorded" for name, found in versions.items()},
        "Copy bandwidth": f"{source.copy_bandwidth / 1e9:,.0f} GB/s",
        "Cases": f"{len(cases):,}",
    }
    text = table(list(facts), [list(facts.values())], labels=len(facts) - 2)
    if disturbed := sum(case.disturbed for case in cases):
        text += f"\n\nThe GPU was throttled or shared during {count(disturbed, 'case')}."
    return text
