"""The throughput table of one measured commit, as aligned text or as Markdown."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lookback_bench.harness.asv import reading, rows
from lookback_bench.harness.asv.rows import Definition, Params
from lookback_bench.harness.record import metrics, series
from lookback_bench.harness.record.case import Facts, Record, Value
from lookback_bench.harness.record.flags import Flag
from reports import text

from ..store.definitions import Selection, cases_of, series_by_main

PEERS = {"cub": "CUB", "cupy": "CuPy", "torch": "PyTorch", "numpy": "NumPy"}
# Our suite times CUB's two segmented sorts, and shows the quicker.
SHOWN_WITH = {"cub_radix": "cub"}
REFERENCES = {
    "launch": "time / bare launch",
    "flat_sort": "time / CUB flat sort",
    "plain": "time / plain call",
}
WARNINGS = ~(Flag.QUICK | Flag.PEERS | Flag.WALL)
KERNELS, LIMIT, FIRST = "in kernels", "limited by", "first call"
DISTURBANCES = {Flag.THROTTLED: "was throttled", Flag.SHARED: "ran another process"}
STYLES = {"share": "{:.0%}".format, "ratio": "{:.2f}x".format}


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
        self._data = json.loads(path.read_bytes())
        self._run, self._kernels = reading.decode(self._data), reading.read_kernels(self._data)
        self._backend = self._run.hardware.backend if self._run.hardware else ""
        self._sections: list[_Section] = []
        self._records: list[Record] = []
        self._offered: set[str] = set()  # peers
        together = series_by_main(definitions)
        for name, indices in selection.items():
            cases = cases_of(definitions[name])
            if records := dict(self._read(together[name], [cases[index] for index in indices])):
                self._add([definitions[each] for each in together[name]], records)

    def _read(self, names: list[str], wanted: list[Params]) -> Iterator[tuple[Params, Record]]:
        """Without the cases that were skipped."""
        found = {
            rows.tag_of(name): dict(reading.values_by_params(reading.cells_of(self._data, name)))
            for name in names
        }
        for params in wanted:
            values = {tag: Value(row.get(params, float("nan"))) for tag, row in found.items()}
            kernels = self._kernels.get((names[0], rows.params_key(params)))
            record = Record(values, self._run.case(names[0], params) or Facts(), kernels)
            if not record.main.skipped:
                yield params, record

    def _add(self, definitions: list[Definition], records: Mapping[Params, Record]) -> None:
        main = definitions[0]
        self._records += records.values()
        self._offered.update((main.get("lookback") or {}).get("peers", ()))
        own = "time" if main["unit"] == "seconds" else "value"
        if any(r.clock_on(self._backend) == series.Clock.GPU for r in records.values()):
            own = "GPU time"
        elif self._backend == "cuda" and rows.series_of(main["name"], main) in series.TIMES:
            own = "time (wall)"
        beside = [kind for d in definitions[1:] if (kind := rows.series_of(d["name"], d))]
        cells = [self._cells(record, own, main["unit"], beside) for record in records.values()]
        peers = {_peer_column(peer) for record in records.values() for peer in record.facts.peers}
        order = (
            *(own, KERNELS, series.WALL_TIME.title, LIMIT, FIRST),
            *(metric.brief for metric in metrics.METRICS if not metric.of_best_peer),
            *(kind.title for kind in (*series.BESIDE, *beside)),
            *sorted(peers),
            *(metric.brief for metric in metrics.METRICS if metric.of_best_peer),
            *REFERENCES.values(),
            "flags",
        )
        columns = [name for name in dict.fromkeys(order) if any(row.get(name) for row in cells)]
        lines = [
            [*map(_label, params), *(row.get(column, "") for column in columns)]
            for params, row in zip(records, cells, strict=True)
        ]
        is_usual = rows.series_of(main["name"], main) in (series.TIME, series.SCRATCH)
        title = rows.family_of(main["name"]) if is_usual else main["name"]
        labels = main["param_names"]
        self._sections.append(_Section(title, [*labels, *columns], lines, len(labels)))

    def _cells(
        self, record: Record, own: str, unit: str, beside: list[series.Series]
    ) -> dict[str, str]:
        cells = {own: _quantity(record.main.number, unit)}
        cells["flags"] = ", ".join((record.facts.flags & WARNINGS).names)
        if not record.main.measured:
            return cells
        if own == "GPU time" and record.clock_on(self._backend) != series.Clock.GPU:
            cells[own] += " (wall)"
        for kind in beside:
            value = record.value(kind.tag)
            if not value.skipped and (value.number != 0 or kind not in series.BESIDE):
                cells[kind.title] = _quantity(value.number, kind.unit)
        times = {KERNELS: record.notable_kernel_seconds(self._backend)}
        times[FIRST] = record.facts.first_seconds
        cells |= {name: _quantity(time, "seconds") for name, time in times.items() if time}
        cells[LIMIT] = "host" if record.is_host_bound(self._backend) else ""
        return _details(record.main.number, record.facts) | cells

    def summary(self) -> list[str]:
        """What a reader needs to judge the numbers."""
        lines, cases = [], [record.facts for record in self._records]
        if self._run.copy_bandwidth:
            rate = text.number(self._run.copy_bandwidth / 1e9)
            lines.append(f"Copy bandwidth in this run: {rate} GB/s, read plus written.")
        if ceilings := self._run.ceilings:
            rates = (f"{name} {text.number(rate / 1e12)}" for name, rate in ceilings.items())
            lines.append(f"Matrix products in this run, in TFLOP/s: {', '.join(rates)}.")
        if count := sum(record.is_host_bound(self._backend) for record in self._records):
            lines.append(
                f"The host limits {text.count(count, 'case')}: in a loop the GPU waits for it, so "
                "a call costs its wall time, however quick its kernels are."
            )
        if any(Flag.PEERS in case.flags for case in cases):
            timed = {name for case in cases for name in case.peers}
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
            if count := sum(flag in case.flags for case in cases):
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


def _peer_column(name: str) -> str:
    return PEERS.get(SHOWN_WITH.get(name, name), name)


def _details(seconds: object, case: Facts) -> dict[str, str]:
    cells: dict[str, str] = {}
    if not isinstance(seconds, float) or seconds <= 0:
        return cells
    facts = case.with_time(seconds)
    for metric in metrics.METRICS:
        misleads = metric.misleads_with_flops and "flops" in case.amounts
        if (value := metric.formula(facts)) == value and not misleads:
            style = STYLES.get(metric.unit, partial(text.figure, unit=metric.unit))
            cells[metric.brief] = style(value)
    for column in set(map(_peer_column, case.peers)):
        ways = (time.number for name, time in case.peers.items() if _peer_column(name) == column)
        cells[column] = _quantity(min(filter(None, ways), default=None), "seconds")
    for name, column in REFERENCES.items():
        if name in case.references and (reference := case.references[name].number):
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
