"""A pytest suite's cases as definitions, which are then measured like those of any class."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from lookback_bench.harness.asv import rows
from lookback_bench.harness.asv.rows import Definition
from lookback_bench.harness.pytest_names import name_of_test
from lookback_bench.harness.record import series

from ..checkout.sources import Prepared
from ..store import sweeps

HARNESS = "lookback_bench.harness"


@dataclass
class _Case(sweeps.Listed):
    about: dict[str, Any]  # as the listing has it


def as_discovered(
    listed: dict[str, Any], prepared: Prepared, axes: Mapping[str, list[str]]
) -> dict[str, Any]:
    """In the form of asv's discovery. `axes` are the parameters that rows already have."""
    assert prepared.tests is not None
    probe, sure = json.loads(prepared.env["_LOOKBACK_PROBE"]), prepared.tests.sure
    inside = prepared.suite.relative_to(prepared.provenance.folder.with_name("tree"))

    def name(file: str, *more: str) -> str:
        """From the top of the repository, as `pytest --lookback-store` has it."""
        return name_of_test("::".join([(inside / file).as_posix(), *more]))

    cases = [
        _Case(name(case["file"], case["function"], case["call"]), case["axes"], case)
        for case in listed["cases"]
    ]
    arranged = sweeps.arrange(sweeps.numbered_twins(cases), axes)
    # Any other file may only mention benchmarks, and need not even be importable here.
    errors, skipped = (
        {file: text for file, text in listed[kind].items() if file in sure or "bench" in file}
        for kind in ("errors", "skipped")
    )
    return {
        "definitions": [d for row, its in arranged.items() for d in _rows(row, its, probe)],
        "errors": {name(file): text for file, text in errors.items()},
        "lost": {name(file): sure.get(file, []) for file in errors},
        "notes": [f"{file} is skipped: {reason}" for file, reason in skipped.items()],
        "slow": listed["slow"],
    }


def _rows(name: str, cases: list[_Case], probe: dict[str, str]) -> Iterator[Definition]:
    main, first = sweeps.define(name, cases), cases[0].about
    plan = {"module": f"./{first['file']}", "class": first["function"].replace("::", ".")}
    plan |= {"harness": HARNESS, "kernels": True}
    # Tests need not fill the grid of their parameters.
    plan["tests"] = {
        rows.params_key(tuple(case.axes.values())): [case.about["key"], case.about["call"]]
        for case in cases
    }
    yield main | {"timeout": max(case.about["timeout"] for case in cases), "lookback": plan}
    for kind in series.BESIDE:
        if probe["backend"] == "cuda" or not kind.needs_gpu:
            yield sweeps.beside(main, kind)
    yield from (sweeps.run_row(main, row, probe) for row in rows.RUN_ROWS)
