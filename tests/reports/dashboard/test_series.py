"""A case with several series is one case, in Chromium."""

import json

import pytest

from lookback.cli.report import SAMPLE
from lookback_bench.harness.asv.rows import FACT_ROWS
from reports.dashboard import gallery
from reports.report import make_report
from tests.reports.folders import Folder, commit_id, row

SIZES = [["1024", "16777216"]]
FIRST_ROW = "track_case_first"


def write_series(path):
    """At commit 6 the large case gets 20% slower. At 9 it needs twice the memory."""
    folder = Folder(path)
    for n in range(12):
        times = [4e-6, 1e-4 * (1.2 if n >= 6 else 1)]
        file = folder.add_gpu(n, {"Scan": (SIZES, times), "Sum": ([["8"]], [None if n > 9 else 1])})
        data = json.loads(file.read_text())
        beside = {
            "wall_time": [2e-5, 1.01 * times[1]],
            "peak_memory": [4096, 2**20 * (2 if n >= 9 else 1)],
            "retained_memory": [0, 0],
        }
        for tag, values in beside.items():
            spread = 0.002 if tag == "wall_time" else None
            data["results"][f"Scan.track_{tag}"] = row(values, SIZES, spread=spread)
            data["results"][f"Sum.track_{tag}"] = row([None if n > 9 else 1], [["8"]])
        firsts = [FACT_ROWS[FIRST_ROW].write(0.5 if n >= 3 else 0.005)] * 2
        data["results"][f"Scan.{FIRST_ROW}"] = row(firsts, SIZES, "lookback1:1")
        file.write_text(json.dumps(data))
    return folder.path


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    root = tmp_path_factory.mktemp("series")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        patch.setattr(gallery, "ALLOWANCES", {"sweep": 0, "heat": 0})
        return make_report(write_series(root / "results"), root / "report")


def test_it_counts_once_in_the_overview_and_the_summary_and_its_first_call_is_no_alarm(reader):
    reader.open()
    assert reader.texts("h1 a") == [
        f"1 of 3 cases fails since {commit_id(10)[:8]}",
        "2 regressions are open",
    ]
    assert reader.texts(".entry tbody [data-heading=Case]") == [
        "Scan.track_time 2²⁴ peak memory",
        "Scan.track_time 2²⁴ wall time +20.0% slower",
    ]
    assert reader.texts(".entry h3")[1] == "+20.0% slower Scan.track_time 2²⁴"
    reader.press("Failing")
    assert reader.column("Case") == ["Sum.track_time 8"]
    summary = reader.index.with_name("summary.md").read_text()
    assert "12 commits, 3 cases." in summary and "**+100% in peak memory**" in summary
    assert "| Scan.track_time(16777216); wall time +20.0% | 100 µs | 120 µs |" in summary
    assert summary.count("Sum.track") == 1


def test_its_series_share_a_page_and_a_row(reader):
    reader.open("benchmarks")
    assert reader.column("Benchmark") == ["Scan.track_time", "Sum.track_time"]
    assert reader.column("Cases") == ["2", "1"]
    reader.open("scan", {"case": "1024"})
    assert reader.texts(".beside-plots h2") == ["Wall time", "Peak memory", "First call"]
    assert reader.read_plot("End", plot=".beside-plots").startswith("20.0 µs")
    assert "The host limits this call" in reader.texts(".notice")[0]
    assert reader.column("Case") == [
        "2¹⁰ wall time 20.0 µs · peak memory 4.00 KiB · first call 500 ms · limited by the host",
        "2²⁴ wall time 121 µs · peak memory 2.00 MiB · first call 500 ms",
    ]
    reader.open()
    reader.follow(reader.page.locator(".entry h3 a").first)
    assert reader.read_plot("End").startswith("2.00 MiB")
    assert reader.texts(".notice") == []


def test_a_comparison_calls_it_worse_if_any_series_is(reader):
    reader.open(commit_id(9)[:12], {"only": "worse"})
    assert reader.texts(".blame") == ["This commit caused a regression in 1 case."]
    assert reader.texts(".tabs button")[:3] == ["All 3", "Worse 1", "Same 2"]
    [case] = reader.column("Case")
    assert "peak memory 2.00 MiB +100% worse" in case and reader.column("Change") == ["+0.0%"]
    reader.open(commit_id(3)[:12])
    assert reader.texts(".tabs button")[:2] == ["All 3", "Same 3"]


def test_an_entry_gives_the_rows_and_causes_of_the_series_that_heads_it(reader, tmp_path):
    reader.open(index=make_report(SAMPLE, tmp_path / "sample"))
    [entry] = [text for text in reader.texts(".entry") if "Stop at the first NaN" in text]
    assert entry.index("wait for the GPU") < entry.index("reduce_kernel")
    assert "78.4" in entry and "MiB" not in entry
