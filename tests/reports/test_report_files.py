import json
import math
import subprocess
import sys

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from reports import load_results, text
from reports.dashboard import gallery, site
from reports.dashboard.sweeps import lay_out
from reports.results.suite import Suite
from tests.reports.folders import commit_id, row


@pytest.fixture
def out(tmp_path):
    return tmp_path / ".asv" / "report"


def test_the_csv_holds_the_table_and_the_results_stay_as_they_were(folder, command, out):
    sweep = [["'a,\"b'", "'c'"], ["8", "16"]], [1 / 3, None, math.nan, 2e-6]
    path = folder.add_gpu(0, {"Scan": sweep})
    before = path.read_bytes()
    assert command("report").status == 0
    written = pd.read_csv(out / "results.csv", parse_dates=["date"])
    pd.testing.assert_frame_equal(written, load_results(folder.path), check_dtype=False)
    assert [p.read_bytes() for p in folder.path.rglob("*.*")] == [before]


def test_changes_json_has_confirmed_changes_only(folder, command, out):
    for n in range(8):
        folder.add(n, {"time_step": row([1 + (n >= 4)], [["3"]]), "time_tip": row([1 + (n == 7)])})
    command("report")
    assert json.loads((out / "changes.json").read_text()) == [
        {
            "benchmark": "time_step",
            "params": "3",
            "machine": "box",
            "env": "py3.11",
            "commit": commit_id(4),
            "before": 1,
            "after": 2,
            "kind": "regression",
            "status": "open",
            "fixed_by": None,
            "reason": None,
            "suspects": {"after": commit_id(3), "until": commit_id(4)},
            "dependencies": [],
            "new_card": False,
            "direction_guessed": False,
        }
    ]
    confirmed, unconfirmed = (out / "summary.md").read_text().split("unconfirmed", 1)
    assert "time_step(3)" in confirmed and "time_tip" in unconfirmed


def test_a_second_report_removes_its_stale_pages_and_nothing_else(folder, command, out):
    folder.add(0, {"time_x": row([1.0])})
    gone = folder.add(1, {"time_x": row([1.0])})
    command("report")
    (out / "pages" / "mine.html").write_text("mine")
    gone.unlink()
    command("report")
    pages = [path.name for path in (out / "pages").glob("*.html")]
    assert "mine.html" in pages and len(pages) == 3


@pytest.mark.parametrize(
    "place, cause",
    [
        (".asv/results/x", "never alters"),
        ("site", "index.html is no part"),
        (".", "summary.md is no part"),
        ("site/index.html", "is a file"),
    ],
)
def test_a_place_where_something_would_be_lost_is_refused(folder, command, tmp_path, place, cause):
    folder.add_series([1.0])
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "index.html").write_text("mine")
    (tmp_path / "summary.md").write_text("mine")
    result = command("report", "--out", place)
    assert result.status == 2 and cause in result.err
    assert (tmp_path / "site" / "index.html").read_text() == "mine"


def test_a_damaged_file_is_named_in_the_terminal_and_on_the_page(folder, command, out):
    folder.add_series([1.0])
    (folder.path / "box" / "cut.json").write_text('{"commit_ha')
    result = command("report")
    assert result.status == 0
    assert "cut.json" in result.err and "cut.json" in (out / "index.html").read_text()


def test_values_of_any_size_or_none_can_be_drawn(folder, command, out):
    sweeps = [0, -1, 1e-300], [math.inf, 1e300, None], [0, 5, math.nan], [0, -2, 1e-300]
    for n, values in enumerate(sweeps):
        rows = {"time_x": row(values, [["1", "2", "4"]]), "time_dead": row(None, [["1", "2"]])}
        folder.add(n, rows)
    assert command("report").status == 0
    assert len(list(out.rglob("*.svg"))) >= 6


def test_plots_stop_at_their_allowance_and_what_changed_comes_first(
    folder, command, out, monkeypatch
):
    monkeypatch.setattr(gallery, "ALLOWANCES", {"sweep": 1, "heat": 0, "history": 1})
    for n in range(8):
        folder.add(n, {"time_x": row([9, 1 + (n >= 4), 9], [["1", "2", "3"]])})
    command("report")
    plots = [path.read_text() for path in out.rglob("*.svg")]
    assert len(plots) == 2 and sum("+100%" in plot for plot in plots) == 1


def test_a_sweep_runs_along_size_or_rows_with_a_line_for_the_rest():
    suite = Suite({"b": {"param_names": ["axis", "rows"]}})
    for params in [(axis, str(2**i)) for axis in "01" for i in (25, 1, 10)]:
        suite.number("b", params)
    sweep = lay_out(suite.cases)
    assert (sweep.axis, sweep.labels) == ("rows", ["2¹", "2¹⁰", "2²⁵"])
    assert sweep.lines == {"axis=0": {2: 0, 0: 1, 1: 2}, "axis=1": {2: 3, 0: 4, 1: 5}}


@pytest.mark.parametrize(
    "name",
    ["a|b", "<img src=x>", "[x](y) ![z](w)", "`a` *b* _c_ __d__ ~~e~~", "&amp; \\", "@all #1"],
)
def test_names_stay_text_in_markdown(name):
    table = "\n".join(text.markdown_table(["Case"], [[name]], 0, 1))
    html = MarkdownIt().enable(["table", "strikethrough"]).render(table)
    cell = html.split("<td>")[1].split("</td>")[0]
    assert "@all" not in cell
    escaped = name.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    assert cell.replace("<!---->", "") == escaped


def test_names_stay_text_in_spreadsheets_terminals_and_file_names():
    assert list(map(text.csv_cell, ["=1+1", "@x", "-1", "a=b"])) == ["'=1+1", "'@x", "-1", "a=b"]
    assert text.plain("a\x1b[2J\nb") == "a [2J b"
    names = {text.slug(name) for name in ("../A", "../a", "a" * 999, "a" * 998, "")}
    assert len(names) == 5 and all(
        len(name) < 64 and name.replace("-", "").isalnum() for name in names
    )


def test_every_job_is_done_and_a_failure_in_any_process_is_raised(tmp_path):
    code = (
        "import pathlib; from reports.dashboard.parallel import run_all\n"
        f"paths = [pathlib.Path({str(tmp_path)!r}, str(n)) for n in [*range(39), 'no/folder']]\n"
        "run_all([path.touch for path in paths])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.count("FileNotFoundError") == 1
    assert len(list(tmp_path.iterdir())) == 39


def test_a_drift_and_a_faint_step_are_told_without_blaming_a_commit(folder, command, out):
    for n in range(100):
        jitter = 0.02 * (-1) ** n
        faint = 0 if n < 40 else 0.015 if n < 60 else 0.03
        folder.add(n, {"time_drift": row([1 + n / 500]), "time_faint": row([1 + jitter + faint])})
    command("report")
    for name in ("index.html", "summary.md"):
        page = (out / name).read_text()
        assert "A slow drift from" in page and "A faint step somewhere from" in page
    [entry] = json.loads((out / "changes.json").read_text())
    assert (entry["benchmark"], entry["kind"]) == ("time_drift", "regression")


def test_a_step_across_unmeasured_commits_offers_bisection(folder, command, out, monkeypatch):
    monkeypatch.setattr(site, "_MOST_CARDS", 1)
    for n, time in enumerate([1, 1, 2, 2, 4, 4]):
        folder.add_gpu(n, {"S": ([["8"]], [time])}, header={"parents": [commit_id(100 + n)]})
    command("report")
    page = (out / "index.html").read_text()
    assert f"lookback bisect {commit_id(3)[:8]} {commit_id(4)[:8]} --bench" in page
    assert commit_id(2)[:8] in page.split("<h3>Older</h3>")[1].split("</table>")[0]


@pytest.mark.parametrize("later", [2, 0.5])
@pytest.mark.parametrize("gap", [False, True])
def test_a_named_commit_says_if_others_went_unmeasured(folder, command, out, later, gap):
    for n, time in enumerate([1, 1, later, later]):
        parent = commit_id(100 if gap and n == 2 else n - 1)
        folder.add_gpu(n, {"S": ([["8"]], [time])}, header={"parents": [parent]})
    command("report")
    page, summary = ((out / name).read_text() for name in ("index.html", "summary.md"))
    assert ("an earlier one may be the cause" in page) == gap
    assert ("lookback bisect" in page) == (gap and later > 1)
    assert (f"unmeasured commit since {commit_id(1)[:8]}" in summary) == gap
