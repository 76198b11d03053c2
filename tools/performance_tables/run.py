"""The cases of one `lookback run --peers`, by their class and parameters."""

import math
from dataclasses import dataclass
from pathlib import Path

from lookback_bench.harness.errors import UserError
from reports.results.folder import FAILED, OK, PEER_COLUMNS, Results, Source, read_folder
from reports.results.table import derive
from reports.text import short, some

_ROWS = ("track_time", "track_scratch")  # a class has one of these, beside its other series


class Missing(UserError):
    """A table wants a figure that the run lacks."""


@dataclass(frozen=True)
class Measured:
    benchmark: str  # the name of its class
    params: str  # `dtype=int32, size=1024`
    value: float  # seconds, or bytes of scratch
    share: float  # of copy bandwidth; NaN if unknown
    lead: float  # the best peer's time over ours; NaN without peers
    peers: dict[str, float]  # seconds
    disturbed: bool

    def require(self, figure: float, what: str) -> float:
        if math.isnan(figure):
            raise Missing(f"{self.benchmark}({self.params}) has no {what}")
        return figure


class Run:
    def __init__(self, folder: Path, commit: str = "") -> None:
        results = read_folder(folder)
        number = _choose(results, commit)
        self.source = results.sources[number]
        _require_full(self.source)
        points = results.points[results.points["source"] == number]
        derived = derive(points, results.cases)
        self._cases: dict[tuple[str, ...], Measured] = {}
        wrong = []
        for index, point in enumerate(points.to_dict("records")):
            case = results.cases[point["case"]]
            prefix, _, row = case.benchmark.rpartition(".")
            if row not in _ROWS:
                continue
            if point["status"] == FAILED or point["stale"]:
                wrong.append(case.name)
            elif point["status"] == OK:
                name = prefix.rpartition(".")[2]
                peers = {
                    str(column).removeprefix(PEER_COLUMNS): seconds
                    for column, seconds in point.items()
                    if str(column).startswith(PEER_COLUMNS) and not math.isnan(seconds)
                }
                share, lead = (derived[x][index] for x in ("fraction_of_copy", "vs_best_peer"))
                self._cases[name, *case.values] = Measured(
                    name, case.params, point["value"], share, lead, peers, bool(point["disturbed"])
                )
        if wrong:  # any of them might have been a loss
            raise UserError(f"these cases failed or gave a wrong answer: {some(wrong)}")

    def case(self, benchmark: str, *params: object) -> Measured:
        if not (found := self._cases.get((benchmark, *map(str, params)))):
            raise Missing(f"{benchmark}({', '.join(map(repr, params))}) was not measured")
        return found

    def cases(self, benchmark: str = "") -> list[Measured]:
        """Of one class, or of all."""
        found = [case for case in self._cases.values() if benchmark in ("", case.benchmark)]
        if not found:
            raise Missing(f"{benchmark or 'the suite'} was not measured")
        return found


def _choose(results: Results, commit: str) -> int:
    if results.warnings:
        raise UserError("\n".join(results.warnings))
    numbers = [n for n, source in enumerate(results.sources) if source.commit.startswith(commit)]
    if len(numbers) != 1:
        held = [f"{short(source.commit)} on {source.machine}" for source in results.sources]
        raise UserError(
            f"the tables need one result file, but {len(numbers)} in {results.path} match. "
            f"Choose with --commit. The folder holds: {some(held, 20) or 'nothing'}"
        )
    return numbers[0]


def _require_full(source: Source) -> None:
    for wrong, why in (
        (source.backend != "cuda", "was not measured on a GPU"),
        ("peers" not in source.flags.names, "was measured without --peers"),
        ("quick" in source.flags.names, "has cases that were measured with --quick"),
    ):
        if wrong:
            raise UserError(f"{short(source.commit)} {why}")
