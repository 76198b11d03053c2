"""The throughput table of one measured commit, as aligned text or as Markdown."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from reports import text
from reports.results import metrics, stored

from .suite import Definition, Selection, cases_of

PEERS = {"cub": "CUB", "cupy": "CuPy", "torch": "PyTorch", "numpy": "NumPy"}
# Our suite times CUB's two segmented sorts, and shows the quicker.
SHOWN_WITH = {"cub_radix": "cub"}
REFERENCES = {
    "launch": "time / bare launch",
    "flat_sort": "time / CUB flat sort",
    "plain": "time / plain call",
}
WARNINGS = ~(stored.Flag.QUICK | stored.Flag.PEERS)
PEAK = "peak memory"
DISTURBANCES = {stored.Flag.THROTTLED: "was throttled", stored.Flag.SHARED: "ran another process"}
STYLES = {"share": "{:.0%}".format, "ratio": "{:.2f}x".format}

Values = Mapping[stored.Params, object]


@dataclass
class _Section:
    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int  # how many leading columns are parameters


class Table:
    def __init__(
        self, path: Path, definitions: Mapping[str, Definition], selection: Selection
    ) -> None:
        data = json.loads(path.read_bytes())
        self._run = stored.decode(data)
        self._sections: list[_Section] = []
        self._cases: list[stored.CaseFacts] = []
        self._offered: set[str] = set()  # peers
        for name, indices in selection.items():
            prefix, _, method = name.rpartition(".")
            timed = any(f"{prefix}.{row}" in selection for row in stored.TIME_ROWS)
            if method == stored.PEAK_ROW and timed and definitions[name]["unit"] == "bytes":
                continue  # it is a column beside the time
            values, cases = _values(data, name), cases_of(definitions[name])
            chosen = {cases[i]: values[cases[i]] for i in indices if cases[i] in values}
            peak = f"{prefix}.{stored.PEAK_ROW}"
            is_bytes = definitions.get(peak, {}).get("unit") == "bytes"
            peaks = _values(data, peak) if is_bytes and method in stored.TIME_ROWS else {}
            self._add(definitions[name], chosen, peaks)

    def _add(self, definition: Definition, values: Values, peaks: Values) -> None:
        if not values:
            return
        name, unit = definition["name"], definition["unit"]
        cases = [self._run.case(name, params) or stored.CaseFacts() for params in values]
        self._cases += cases
        self._offered.update((definition.get("lookback") or {}).get("peers", ()))
        own = "time" if unit == "seconds" else "value"
        cells = [
            {own: _quantity(value, unit), **_details(value, case)}
            | ({PEAK: _quantity(peaks[params], "bytes")} if peaks.get(params) else {})
            for (params, value), case in zip(values.items(), cases, strict=True)
        ]
        peers = sorted({_peer_column(peer) for case in cases for peer in case.peers})
        order = (
            own,
            *(metric.brief for metric in metrics.METRICS if not metric.of_best_peer),
            PEAK,
            *peers,
            *(metric.brief for metric in metrics.METRICS if metric.of_best_peer),
            *REFERENCES.values(),
            "flags",
        )
        columns = [column for column in order if any(row.get(column) for row in cells)]
        rows = [
            [*map(_label, params), *(row.get(column, "") for column in columns)]
            for params, row in zip(values, cells, strict=True)
        ]
        labels = definition["param_names"]
        title = name.removesuffix(f".{stored.TIME_ROW}").removesuffix(f".{stored.SCRATCH_ROW}")
        self._sections.append(_Section(title, [*labels, *columns], rows, len(labels)))

    def summary(self) -> list[str]:
        """What a reader needs to judge the numbers."""
        lines = []
        if self._run.copy_bandwidth:
            rate = text.number(self._run.copy_bandwidth / 1e9)
            lines.append(f"Copy bandwidth in this run: {rate} GB/s, read plus written.")
        if ceilings := self._run.ceilings:
            rates = (f"{name} {text.number(rate / 1e12)}" for name, rate in ceilings.items())
            lines.append(f"Matrix products in this run, in TFLOP/s: {', '.join(rates)}.")
        if any(stored.Flag.PEERS in case.flags for case in self._cases):
            timed = {name for case in self._cases for name in case.peers}
            if timed:
                lines.append(
                    '"vs best" is the quickest peer\'s time over ours: above 1, we are faster.'
                )
            offered = self._offered - {"numpy"}  # which stands in for the others without a GPU
            if absent := set(map(_peer_column, offered)) - set(map(_peer_column, timed)):
                lines.append(f"Missing here, or with no such call: {', '.join(sorted(absent))}.")
            elif not timed:
                lines.append("No peer was timed. A class offers one as a method, peer_NAME.")
        for flag, what in DISTURBANCES.items():
            if count := sum(flag in case.flags for case in self._cases):
                lines.append(f"Warning: the GPU {what} during {text.count(count, 'case')}.")
        return lines

    def plain(self) -> str:
        blocks = []
        for section in self._sections:
            numeric = range(section.labels, len(section.header))
            lines = text.aligned([section.header, *section.rows], numeric)
            blocks.append("\n  ".join([text.plain(section.title), *lines]))
        return "\n\n".join([*blocks, "\n".join(self.summary())]).strip()

    def markdown(self, heading: str) -> str:
        blocks = [" ".join(map(text.markdown, [heading, *self.summary()]))]
        for section in self._sections:
            header = list(map(text.markdown, section.header))
            numeric = len(header) - section.labels
            lines = text.markdown_table(header, section.rows, numeric, len(section.rows))
            blocks += [f"### {text.markdown(section.title)}", "\n".join(lines)]
        return "\n\n".join(blocks) + "\n"


def _values(data: Mapping[str, object], name: str) -> Values:
    """Without those that were skipped."""
    return {p: v for p, v in stored.values_by_params(stored.cells_of(data, name)) if v == v}


def _peer_column(name: str) -> str:
    return PEERS.get(SHOWN_WITH.get(name, name), name)


def _details(seconds: object, case: stored.CaseFacts) -> dict[str, str]:
    cells = {"flags": ", ".join((case.flags & WARNINGS).names)}
    if not isinstance(seconds, float) or seconds <= 0:
        return cells
    facts = case.with_time(seconds)
    for metric in metrics.METRICS:
        misleads = metric.misleads_with_flops and "flops" in case.amounts
        if (value := metric.formula(facts)) == value and not misleads:
            style = STYLES.get(metric.unit, partial(text.figure, unit=metric.unit))
            cells[metric.brief] = style(value)
    for column in set(map(_peer_column, case.peers)):
        ways = (time for name, time in case.peers.items() if _peer_column(name) == column)
        cells[column] = _quantity(min(filter(None, ways), default=None), "seconds")
    for name, column in REFERENCES.items():
        if reference := case.references.get(name):
            cells[column] = f"{seconds / reference:.2f}x"
    return cells


def _quantity(value: object, unit: str) -> str:
    if value is None:
        return "failed"
    return text.quantity(value, unit) if isinstance(value, int | float) else str(value)


def _label(param: str) -> str:
    """A parameter's repr without its quotes, and a large power of two as one."""
    if param.isdecimal() and int(param) >= 1024 and int(param).bit_count() == 1:
        return f"2^{int(param).bit_length() - 1}"
    return param[1:-1] if len(param) > 2 and param[0] == param[-1] == "'" else param
