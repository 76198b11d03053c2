"""What is written in both Python and JavaScript gives the same answers."""

import itertools
import json
import math

import numpy as np
import pytest

from lookback.gate.stored import compare_stored, find_commit
from lookback_bench.harness.record.flags import Flag
from lookback_bench.harness.record.kernels import Kernel
from reports import text
from reports.analysis.history import open_history
from reports.analysis.kernels import pairs as kernel_pairs
from reports.analysis.kernels import without_numbers
from reports.analysis.pairs import PairJudge
from reports.dashboard import gallery
from reports.report import make_report
from reports.settings import find_settings
from tests.reports.dashboard.story import HOSTILE
from tests.reports.folders import EPOCH, H200_RESULTS, commit_id, row

OUTCOMES = {"slower": "worse", "faster": "better", "same": "same", "noisy": "noisy"}

EVERY_PAIR = """async () => {
  const { tracks } = await import("lookback/catalog.js");
  const { differences, loadResult } = await import("lookback/results.js");
  const found = [];
  for (const track of tracks) {
    const results = await Promise.all(track.commits.map((commit) => loadResult(commit, track)));
    for (const a of results)
      for (const b of results)
        for (const row of differences(a, b).filter((row) => row.change != null))
          found.push([row.series.index, a.commit.index, b.commit.index, row.outcome]);
  }
  return JSON.stringify(found);
}"""


def write_awkward(folder):
    """Each way that a verdict can go: strays, wander, cards, reruns, zeros and short histories."""
    rng = np.random.default_rng(0)
    folder.describe(track_rate={"unit": "fps"})
    wander = np.cumsum(rng.normal(0, 0.004, 24))
    for n in range(24):
        times = rng.normal(1, np.geomspace(0.001, 0.15, 8)) * np.where(rng.random(8) < 0.08, 1.4, 1)
        times[0] += wander[n]
        times[::2] *= 1.05 ** (n // 8)
        sweeps = {"S": ([[str(2**k) for k in range(8)]], (1e-3 * times).tolist())}
        flags = int(n == 9)
        folder.add_gpu(n, sweeps, header={"card": f"c{n // 16}"}, flags=flags, name=f"gpu/{n}.json")
        values = {"mem_x": 512 * (n > 11), "track_rate": 100 + n // 6, "track_error": times[5] - 1}
        folder.add(n, {name: row([value]) for name, value in values.items()})
    folder.add(5, {"track_rate": row([130], started=EPOCH + 1)}, name="box/again.json")
    for n, factor in enumerate([1, 1.3]):
        folder.add(n, {f"time_{k}": row([factor**k]) for k in range(1, 6)}, machine="new")
    return folder.path


@pytest.mark.parametrize("results", ["real", "awkward"])
def test_compare_agrees_with_check_on_every_pair(reader, folder, tmp_path, monkeypatch, results):
    monkeypatch.setattr(gallery, "ALLOWANCES", {"sweep": 0, "heat": 0})
    monkeypatch.setattr("reports.analysis.pairs.explain_rows", lambda *_: None)  # slow
    path = H200_RESULTS if results == "real" else write_awkward(folder)
    reader.open("machines", index=make_report(path, tmp_path / "out"))
    shown = {tuple(key): outcome for *key, outcome in json.loads(reader.page.evaluate(EVERY_PAIR))}

    history = open_history(path, find_settings(path))
    judge = PairJudge(history, history.series, set(range(len(history.tracks))))
    numbers = {series: number for number, series in enumerate(history.series)}
    checked = {}
    for a, b in itertools.product(range(len(history.commits)), repeat=2):
        rows = {s: (history.row_at(s, a), history.row_at(s, b)) for s in history.series}
        pairs = {
            series: pair
            for series, pair in rows.items()
            if None not in pair and np.isfinite(history.column("value")[list(pair)]).all()
            if not np.ptp(history.column("epoch")[list(pair)])
        }
        for series, verdict in judge.verdicts(pairs).items():
            checked[numbers[series], a, b] = OUTCOMES[verdict.word]
    assert shown == checked and set(shown.values()) == set(OUTCOMES.values())
    if results == "real":  # and the command itself, for one pair
        a, b = (find_commit(history, name) for name in ("9dec8e3a", "2e8c5e01"))
        verdicts = compare_stored(history, "9dec8e3a", "2e8c5e01", []).verdicts
        on_page = [outcome for (_, *pair), outcome in shown.items() if pair == [a, b]]
        assert sorted(OUTCOMES[verdict.word] for verdict in verdicts) == sorted(on_page)


def test_compare_fails_what_check_fails(reader, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "ALLOWANCES", {"sweep": 0, "heat": 0})
    folder.describe(**{f"S.track_{tag}": {"lookback": {"tag": tag}} for tag in ("time", "error")})
    flags = [0, Flag.STALE, 0, Flag.STALE, Flag.IMPOSSIBLE, 0, Flag.IMPOSSIBLE]
    for n, value in enumerate([1, 1, math.nan, 1, math.inf, math.nan, 1]):
        time = math.nan if n == 5 else 1e-3
        path = folder.add_gpu(n, {"S": ([["8"]], [time])}, flags=int(flags[n]))
        stored = json.loads(path.read_text())
        stored["results"] |= {"track_x": row([value]), "S.track_error": row([value], [["8"]])}
        path.write_text(json.dumps(stored))
    reader.open("machines", index=make_report(folder.path, tmp_path / "out"))
    script = EVERY_PAIR.replace("row.change != null", "row.outcome === 'failed'")
    history = open_history(folder.path, find_settings(folder.path))
    shown = {
        (history.cases[history.series[series].case].benchmark, a, b)
        for series, a, b, _ in json.loads(reader.page.evaluate(script))
    }
    assert shown == {
        (verdict.case.benchmark, a, b)
        for a, b in itertools.permutations(range(len(flags)), 2)
        for verdict in compare_stored(history, commit_id(a), commit_id(b), []).verdicts
        if verdict.word == "failing"
    }
    assert {("S.track_time", 0, 1), ("S.track_error", 0, 2), ("track_x", 0, 4)} <= shown


def call(reader, module, function, calls):
    reader.open("machines")
    script = """async ([module, name, calls]) => {
      const found = await import(`lookback/${module}.js`);
      return calls.map((given) => found[name](...given));
    }"""
    return reader.page.evaluate(script, [module, function, [list(given) for given in calls]])


def test_pages_write_numbers_as_the_terminal_does(reader):
    ties = [1.125, 1.005, 1024.5, 0.0625, 1.125 * 2**20]
    values = [0, 9.996e-4, 0.0123, -2.51, 999.6, 123456.7, 3 * 2**30, *ties]
    pairs = [(value, unit) for value in values for unit in ("seconds", "bytes", "count", "unit")]
    pairs.append((1.234e-9, "seconds"))
    assert call(reader, "format", "quantity", pairs) == [text.quantity(*pair) for pair in pairs]
    assert call(reader, "format", "percent", zip(values)) == list(map(text.percent, values))


def test_a_value_is_rounded_once(reader, folder, tmp_path):
    folder.add_series([1.2349999999, 1.2450000001])
    reader.open("compare", index=make_report(folder.path, tmp_path / "out"))
    assert reader.column("Before") + reader.column("After") == ["1.23 s", "1.25 s"]


def test_exports_guard_text_as_the_report_s_files_do(reader):
    names = [HOSTILE, "=1+1", " @x", "-1", "-1e-3", "-x", "a|b_c _d_ #1 www.x http://y &amp; \\"]
    assert call(reader, "export", "csvCell", zip(names)) == list(map(text.csv_cell, names))
    assert call(reader, "export", "markdown", zip(names)) == list(map(text.markdown, names))


def test_kernels_are_paired_as_check_pairs_them(reader):
    sides = [["a<1>"], ["a<2>"], ["a<2>", "a<3>"], ["a<1>", "a<2>", "b"], ["b", "c<true>"], []]
    calls = list(itertools.product(sides, repeat=2))
    described = [
        [[{"name": name, "family": without_numbers(name)} for name in side] for side in both]
        for both in calls
    ]
    for both, rows in zip(calls, call(reader, "kernels", "pairs", described), strict=True):
        pairs = kernel_pairs(*([Kernel(name, 1, 0, 1) for name in side] for side in both))
        shown = {tuple(row.get(key, {}).get("name") for key in ("before", "after")) for row in rows}
        assert shown == {tuple(kernel and kernel.name for kernel in pair) for pair in pairs}
