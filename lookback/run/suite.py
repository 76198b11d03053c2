"""Ask asv what a suite holds, and choose cases from it."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field

from lookback_bench.harness.asv import rows
from lookback_bench.harness.asv.rows import Definition
from lookback_bench.harness.errors import UserError
from lookback_bench.harness.record.series import TIME

from ..store.definitions import Selection, case_name, cases_of, series_by_main


@dataclass
class Listing:
    """What the suite holds at one revision."""

    definitions: dict[str, Definition]
    #: Why a file, a class or a function could not be loaded, by the start of its benchmarks' names.
    errors: dict[str, str] = field(default_factory=dict)
    #: The classes and functions in each such file, by which --bench may have meant it.
    lost: dict[str, list[str]] = field(default_factory=dict)
    #: Of the working tree's benchmarks, those that this revision cannot define.
    undefined: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    slow_imports: tuple[str, ...] = ()
    #: The benchmarks that it has, and the working tree no longer does. They are not measured.
    deleted: dict[str, Definition] = field(default_factory=dict)

    def error_of(self, benchmark: str) -> str:
        starts = (start for start in self.errors if f"{benchmark}.".startswith(f"{start}."))
        return self.errors.get(max(starts, key=len, default=""), "")


def select(definitions: Mapping[str, Definition], bench: Sequence[str], quick: bool) -> Selection:
    """A case is chosen whole, by the name of any of its series."""
    patterns, selection = _patterns(bench), {}
    for name, series in series_by_main(definitions).items():
        definition = definitions[name]
        tests = definition.get("lookback", {}).get("tests")
        indices = [
            index
            for index, params in enumerate(cases_of(definition))
            if tests is None or rows.params_key(params) in tests
            if any(pattern.search(case_name(s, params)) for pattern in patterns for s in series)
        ]
        if quick and (chosen := definition.get("lookback", {}).get("quick")) is not None:
            indices = [index for index in indices if index in chosen]
        if indices:
            selection[name] = indices
    return selection


def require_cases(listing: Listing, bench: Sequence[str], quick: bool) -> list[str]:
    """Raise unless the working tree has cases to run. Gives notes on what was not asked for."""
    definitions, patterns = listing.definitions, _patterns(bench)
    found = select(definitions, bench, quick)
    for start, error in listing.errors.items():
        names = [rows.name_of(f"{start}.{name}", TIME.tag) for name in listing.lost.get(start, [])]
        meant = (pattern.search(name) for pattern in patterns for name in (f"{start}.", *names))
        if not found or any(meant):
            raise UserError(f"cannot import the benchmarks: {error}")
    if found:
        return [
            f"{start} is left out, as it cannot be loaded: {e}"
            for start, e in listing.errors.items()
        ]
    if select(definitions, bench, quick=False):
        raise UserError("none of the chosen cases is in the quick sweep; leave out --quick")
    for name in select(definitions, (), quick=False):
        example = case_name(name, cases_of(definitions[name])[0])
        raise UserError(f"no case matches --bench {' '.join(bench)}; names look like {example}")
    raise UserError("the suite has no benchmarks")


def names_of(definitions: Mapping[str, Definition], selection: Selection) -> set[str]:
    return {
        case_name(name, cases[index])
        for name, indices in selection.items()
        for cases in [cases_of(definitions[name])]
        for index in indices
    }


def without(
    definitions: Mapping[str, Definition], selection: Selection, names: Container[str]
) -> Selection:
    left = {
        name: [index for index in indices if case_name(name, cases[index]) not in names]
        for name, indices in selection.items()
        for cases in [cases_of(definitions[name])]
    }
    return {name: indices for name, indices in left.items() if indices}


def _patterns(bench: Sequence[str]) -> list[re.Pattern[str]]:
    try:
        return [re.compile(pattern) for pattern in bench or [""]]
    except re.error as error:
        raise UserError(f"--bench {error.pattern!r} is no regular expression: {error}") from None
