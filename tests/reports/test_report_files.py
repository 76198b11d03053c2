import json
import math

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from reports import load_results, text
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
            "shape": "step",
            "now": 2,
            "before_dip": None,
        }
    ]
    unconfirmed, confirmed = (out / "summary.md").read_text().split("## Open regressions")
    assert "time_step(3)" in confirmed and "time_tip" in unconfirmed


def test_a_second_report_removes_its_stale_pages_and_nothing_else(folder, command, out):
    folder.add(0, {"time_x": row([1.0])})
    gone = folder.add(1, {"time_x": row([1.0])})
    command("report")
    (out / "pages" / "mine.html").write_text("mine")
    gone.unlink()
    command("report")
    assert (out / "pages" / "mine.html").exists()
    assert [len(list(out.glob(f"pages/{commit_id(n)[:12]}-*"))) for n in (0, 1)] == [2, 0]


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


def test_a_report_that_was_cut_short_leaves_a_folder_that_the_next_accepts(
    folder, command, out, monkeypatch
):
    def die_while_writing(*arguments):
        (out / "index.html").write_text("<!doct")
        raise KeyboardInterrupt

    folder.add_series([1.0])
    assert command("report").status == 0
    with monkeypatch.context() as patch:
        patch.setattr("reports.report.write_dashboard", die_while_writing)
        assert command("report").status != 0
    assert command("report").status == 0
    assert not list(out.glob(".*"))


def test_a_damaged_file_is_named_in_the_terminal_and_on_the_page(folder, command, out):
    folder.add_series([1.0])
    (folder.path / "box" / "cut.json").write_text('{"commit_ha')
    result = command("report")
    assert result.status == 0
    assert "cut.json" in result.err and "cut.json" in (out / "index.html").read_text()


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


def test_a_drift_and_a_faint_step_are_told_without_blaming_a_commit(folder, command, out):
    for n in range(100):
        jitter = 0.02 * (-1) ** n
        faint = 0 if n < 40 else 0.015 if n < 60 else 0.03
        folder.add(n, {"time_drift": row([1 + n / 500]), "time_faint": row([1 + jitter + faint])})
    command("report")
    summary = (out / "summary.md").read_text()
    assert "A slow drift from" in summary and "A step somewhere from" in summary
    [entry] = json.loads((out / "changes.json").read_text())
    assert (entry["benchmark"], entry["kind"]) == ("time_drift", "regression")


@pytest.mark.parametrize("later", [2, 0.5])
@pytest.mark.parametrize("gap", [False, True])
def test_a_named_commit_says_if_others_went_unmeasured(folder, command, out, later, gap):
    for n, time in enumerate([1, 1, later, later]):
        parent = commit_id(100 if gap and n == 2 else n - 1)
        folder.add_gpu(n, {"S": ([["8"]], [time])}, header={"parents": [parent]})
    command("report")
    summary = (out / "summary.md").read_text()
    assert (f"unmeasured commit since {commit_id(1)[:8]}" in summary) == gap
