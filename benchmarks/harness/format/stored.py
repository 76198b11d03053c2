"""What Lookback adds to an asv result file, and how to read it back. See docs/format.md.

Beside a class's own row sit companion rows with the same parameters, known by their version.
`lookback run` also writes the top-level key "lookback".
"""

import ast
import enum
import hashlib
import itertools
import json
import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from .metrics import AMOUNTS

FORMAT = 1
COMPANION_VERSION = f"lookback{FORMAT}:"
#: Raise it when a change of method can move a time. Files of the first harness do not name theirs.
HARNESS_VERSION = "2"

# The last part of a row's name.
TIME_ROWS = TIME_ROW, WARM_ROW = "track_time", "track_time_warm"
SCRATCH_ROW, PEAK_ROW = "track_scratch", "track_peak_memory"
OWN_ROWS = *TIME_ROWS, SCRATCH_ROW  # a class has one of these, which its companions describe
CASE_ROWS, PEER_ROWS, REFERENCE_ROWS = "track_case_", "track_peer_", "track_reference_"
ROWS_OF_A_CASE = CASE_ROWS, PEER_ROWS, REFERENCE_ROWS
FLAGS_ROW = f"{CASE_ROWS}flags"
CLOCK_ROW, PRECISION_ROW = f"{CASE_ROWS}clock", f"{CASE_ROWS}precision"
FLOPS_ROW, CEILING_ROWS = f"{CASE_ROWS}flops", f"{CASE_ROWS}ceiling_"
#: A case's precision is stored as its position here, so new ones go last.
PRECISIONS = ("float64", "float32", "tf32", "float16", "bfloat16")
COPY_ROW = "track_run_copy"
# Only stock asv needs these. `lookback run` has the key "lookback" for them.
KERNELS_ROW, CARD_ROW, VERSIONS_ROW = "track_run_kernels", "track_run_card", "track_run_versions"

# Added to every case's flags. asv would call a step from 0 to 8 a regression, but not from this.
TRIED = 1 << 20
# asv reports a row whose median moves. On top of this, no five bytes move it by 0.2%.
_PACKED_BASE, _PACKED_BYTES = 10**15, 5
_MOST_UNPACKED_BYTES = 64 << 20
_ABOVE_A_CEILING = (
    1.4  # cuBLAS reaches three quarters of the float32 peak, and a kernel may do better
)

Params = tuple[str, ...]  # as asv's repr strings
Cells = dict[str, Any]  # one row, by column


class Flag(enum.IntFlag):
    """Stored with each case, so a bit never changes its meaning."""

    THROTTLED = 1
    SHARED = 2  # another process was using the GPU
    QUICK = 4
    UNSTEADY = 8  # sampling stopped at a limit, not because the median had settled
    SYNCHRONISES = 16  # the GPU waited for the host inside the timed span
    PEERS = 32  # the peers were timed with this case
    WALL = 64  # on a GPU machine, the time is by the host's clock
    SPAN = 128  # the time runs from the first kernel's start to the last one's end
    RESTED = 256  # the SM clock dropped, so the GPU rested between samples
    STALE = 512  # `check` passed after the first call, but not after the last
    WARM = 1024  # L2 was not emptied before each call

    @property
    def names(self) -> list[str]:
        return [str(flag.name).lower() for flag in self]


DISTURBANCES = Flag.THROTTLED | Flag.SHARED
#: With either, a GPU's time includes the host's.
HOST_BOUND = Flag.SYNCHRONISES | Flag.WALL


@dataclass(frozen=True)
class Hardware:
    backend: str  # "cuda" or "host"
    model: str
    driver: str = ""
    cupy: str = ""

    @property
    def name(self) -> str:
        """What a series belongs to: the back end and the model, never the host's name."""
        return f"{self.backend}: {self.model}"


HARDWARE_FIELDS = tuple(each.name for each in fields(Hardware))


@dataclass
class CaseFacts:
    """What is known of one case besides its value."""

    amounts: dict[str, float] = field(default_factory=dict)  # of AMOUNTS, those that are not zero
    copy_bandwidth: float | None = None  # bytes a second, read plus written, in the same run
    flags: Flag = Flag(0)
    clock: float | None = None  # of the SMs, in MHz
    precision: str = ""
    ceilings: dict[str, float] = field(default_factory=dict)  # FLOP/s by precision, in the same run
    peers: dict[str, float | None] = field(default_factory=dict)  # seconds; None: it failed
    references: dict[str, float | None] = field(default_factory=dict)  # yardsticks, not rivals

    def with_time(self, seconds: float) -> dict[str, float]:
        """What the formulas of the metrics take."""
        best = min(filter(None, self.peers.values()), default=math.nan)
        others = {"seconds": seconds, "copy": self.copy_bandwidth or math.nan, "best_peer": best}
        others["ceiling"] = self.ceilings.get(self.precision_at(seconds), math.nan)
        return dict.fromkeys(AMOUNTS, math.nan) | self.amounts | others

    def precision_at(self, seconds: float) -> str:
        """Arrays of float32 do not say whether TF32 was used, but a rate above its ceiling does."""
        if self.precision == "float32" and "tf32" in self.ceilings:
            limit = _ABOVE_A_CEILING * self.ceilings.get("float32", math.inf)
            return "tf32" if self.amounts.get("flops", 0) > limit * seconds else "float32"
        return self.precision


@dataclass
class Run:
    """What one result file says besides its values. Empty for another project's results."""

    hardware: Hardware | None = None
    card: str = ""
    harness: str = ""
    dependencies: dict[str, str] = field(default_factory=dict)  # versions, by distribution
    label: str | None = None  # "HASH-dirty" or a version, if the commit is a throwaway one
    subject: str | None = None
    parents: tuple[str, ...] = ()
    copy_bandwidth: float | None = None
    ceilings: dict[str, float] = field(default_factory=dict)  # FLOP/s by precision
    has_kernels: bool = False
    companions: set[str] = field(default_factory=set)  # rows that are not benchmarks
    cases: dict[str, dict[Params, CaseFacts]] = field(default_factory=dict)  # only those attempted

    def case(self, benchmark: str, params: Params) -> CaseFacts | None:
        return self.cases.get(benchmark, {}).get(params)

    def not_run(self, benchmark: str, params: Params) -> bool:
        """Whether a NaN here means "left out of the run" and not "skipped"."""
        prefix = benchmark.rpartition(".")[0]  # a class's other series come with its time
        tried = [self.cases[name] for row in OWN_ROWS if (name := f"{prefix}.{row}") in self.cases]
        return bool(tried) and all(params not in cases for cases in tried)


def is_companion(version: object) -> bool:
    """Whether a row, or an entry of benchmarks.json, with this version only describes another."""
    return isinstance(version, str) and version.startswith(COMPANION_VERSION)


def card_of(uuid: str) -> str:
    """Tells one physical GPU from another, without giving its UUID away."""
    return hashlib.sha256(uuid.encode()).hexdigest()[:8] if uuid else ""


def pack_card(card: str) -> float:
    """A value and not samples, so that stock asv stores it whatever its options."""
    return _PACKED_BASE + int(card, 16) if card else math.nan


def params_key(params: Params) -> str:
    """What a case's kernels are filed under."""
    return ", ".join(params)


def cells_of(data: Mapping[str, Any], name: str) -> Cells:
    """One row of a file in asv's format 2. Empty if it is absent or no list."""
    row = data["results"].get(name)
    return dict(zip(data["result_columns"], row, strict=False)) if isinstance(row, list) else {}


def values_by_params(row: Cells) -> Iterator[tuple[Params, Any]]:
    combinations = itertools.product(*(row.get("params") or []))
    return zip(combinations, row.get("result") or itertools.repeat(None), strict=False)


def pack(value: object) -> dict[str, Any]:
    """For stock asv, which stores only numbers: JSON through zlib, five bytes to a sample."""
    data = zlib.compress(json.dumps(value, separators=(",", ":")).encode(), 9)
    words = (data[at : at + _PACKED_BYTES] for at in range(0, len(data), _PACKED_BYTES))
    return {"samples": [_PACKED_BASE + int.from_bytes(w, "little") for w in words], "number": 1}


def _unpack(samples: Sequence[int]) -> Any:
    """The first of what may be several runs, after `--append-samples`."""
    data = b"".join((int(n) - _PACKED_BASE).to_bytes(_PACKED_BYTES, "little") for n in samples)
    try:
        return json.loads(zlib.decompressobj().decompress(data, _MOST_UNPACKED_BYTES))
    except zlib.error as error:
        raise ValueError(str(error)) from error


def read_kernels(data: Mapping[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """Each case's benchmark, `params_key` and kernels: stock asv's, then `lookback run`'s."""
    for name in data["results"]:
        prefix, _, method = name.rpartition(".")
        if method != KERNELS_ROW:
            continue
        packed, flags = cells_of(data, name), cells_of(data, f"{prefix}.{FLAGS_ROW}")
        # asv runs rows in order of name, so an older one was left by an earlier run.
        if packed.get("samples") and flags and packed["started_at"] >= flags["started_at"]:
            entries = _unpack(packed["samples"][0])
            for params, entry in zip(itertools.product(*flags["params"]), entries, strict=True):
                yield from ((f"{prefix}.{row}", params_key(params), entry) for row in TIME_ROWS)
    for name, cases in (data.get("lookback") or {}).get("kernels", {}).items():
        yield from ((name, key, entry) for key, entry in cases.items())


def decode(data: Mapping[str, Any]) -> Run:
    """Read one parsed result file. Raises ValueError if Lookback's part is damaged or too new."""
    try:
        run = _decode_header(data.get("lookback"))
        if data.get("result_columns"):  # asv's format 1 is older than any companion
            _decode_companions(data, run)
    except (AttributeError, IndexError, KeyError, SyntaxError, TypeError) as error:
        raise ValueError(f"damaged Lookback metadata ({error!r})") from error
    return run


def _decode_header(header: Mapping[str, Any] | None) -> Run:
    if header is None:
        return Run()
    if header["version"] != FORMAT:
        raise ValueError(f"written in Lookback format {header['version']}; this one reads {FORMAT}")
    label, subject = header.get("label"), header.get("subject")
    return Run(
        hardware=Hardware(*(str(header[key]) for key in HARDWARE_FIELDS)),
        card=str(header.get("card") or ""),
        **_decode_versions(header),
        label=str(label) if label else None,
        subject=str(subject) if subject else None,
        parents=tuple(map(str, header.get("parents", ()))),
        has_kernels=bool(header.get("kernels")),
    )


def _decode_versions(found: Mapping[str, Any]) -> dict[str, Any]:
    versions = (found.get("dependencies") or {}).items()
    return {
        "harness": str(found.get("harness") or ""),
        "dependencies": {str(name): str(version) for name, version in versions},
    }


def _decode_stock_rows(rows: Mapping[str, Cells], run: Run) -> None:
    """Each class imports its own share of the dependencies."""
    if card := _number((rows.get(CARD_ROW, {}).get("result") or [None])[0]):
        run.card = run.card or f"{int(card) - _PACKED_BASE:08x}"
    if samples := (rows.get(VERSIONS_ROW, {}).get("samples") or [None])[0]:
        found = _decode_versions(packed := _unpack(samples))
        run.ceilings |= {
            str(name): float(rate) for name, rate in packed.get("ceilings", {}).items()
        }
        run.harness = run.harness or found["harness"]
        run.dependencies = found["dependencies"] | run.dependencies


def _decode_companions(data: Mapping[str, Any], run: Run) -> None:
    classes: dict[str, dict[str, Cells]] = {}
    for name in data["results"]:
        row = cells_of(data, name)
        if is_companion(row.get("version")):
            prefix, _, method = name.rpartition(".")
            run.companions.add(name)
            run.has_kernels |= method == KERNELS_ROW and bool(row.get("samples"))
            classes.setdefault(prefix, {})[method] = row

    copies = []
    for prefix, rows in classes.items():
        _decode_stock_rows(rows, run)
        copy = _decode_copy(rows[COPY_ROW], run) if COPY_ROW in rows else None
        if copy:
            copies.append(copy)
        for name in (f"{prefix}.{own}" for own in OWN_ROWS):
            if FLAGS_ROW in rows and name in data["results"]:
                run.cases[name] = _decode_cases(rows, copy)
                for case in run.cases[name].values():
                    run.ceilings |= case.ceilings
    if copies:
        run.copy_bandwidth = sorted(copies)[len(copies) // 2]


def _decode_copy(row: Cells, run: Run) -> float | None:
    """This row holds seconds per byte copied. Its parameters are the hardware."""
    if run.hardware is None:
        run.hardware = Hardware(*(str(ast.literal_eval(axis[0])) for axis in row["params"]))
    seconds = _number((row.get("result") or [None])[0])
    return 1 / seconds if seconds else None


def _decode_cases(rows: Mapping[str, Cells], copy: float | None) -> dict[Params, CaseFacts]:
    known = sum(Flag)
    cases = {
        params: CaseFacts(copy_bandwidth=copy, flags=Flag(int(bits) & known))
        for params, bits in values_by_params(rows[FLAGS_ROW])
        if _number(bits) is not None
    }
    for method, row in rows.items() if cases else ():  # if none, the whole sweep failed
        for params, value in values_by_params(row):
            case, number = cases.get(params), _number(value)
            if case is None or value != value:
                continue
            if method.startswith(PEER_ROWS):
                case.peers[method.removeprefix(PEER_ROWS)] = number
            elif method.startswith(REFERENCE_ROWS):
                case.references[method.removeprefix(REFERENCE_ROWS)] = number
            elif method == CLOCK_ROW:
                case.clock = number
            elif method == PRECISION_ROW:
                case.precision = dict(enumerate(PRECISIONS)).get(value, "")
            elif number and method.startswith(CEILING_ROWS):
                case.ceilings[method.removeprefix(CEILING_ROWS)] = number
            elif number and (amount := method.removeprefix(CASE_ROWS)) in AMOUNTS:
                case.amounts[amount] = number
    return cases


def _number(value: object) -> float | None:
    return value if isinstance(value, int | float) and math.isfinite(value) else None
