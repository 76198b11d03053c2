"""matplotlib's plots."""

import subprocess
import sys
from xml.etree import ElementTree

from reports.dashboard import gallery
from reports.dashboard.sweeps import lay_out, value_labels
from reports.report import make_report
from reports.results.suite import Suite
from tests.reports.dashboard.story import HOSTILE, SIZES
from tests.reports.folders import row


def test_plots_have_units_and_keep_names_as_text(folder, tmp_path):
    for n in range(2):
        folder.add_gpu(n, {"Scan": ([["'int32'", repr(HOSTILE)], SIZES], [5e-6, 8e-5] * 2)})
    make_report(folder.path, tmp_path / "out")
    trees = map(ElementTree.parse, tmp_path.rglob("*.svg"))
    labels = {node.text for tree in trees for node in tree.iterfind(".//{*}text")}
    assert {"time (µs)", "throughput (GB/s)", "share of copy bandwidth (%)"} <= labels
    assert {"items per second (G)", "speed over best peer's (×)", "25% worse"} <= labels
    assert any("</script>" in label and "$x^$" in label for label in labels)


def test_plots_stop_at_their_allowance_and_what_changed_comes_first(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "ALLOWANCES", {"sweep": 1, "heat": 0})
    sizes = [["1", "2", "3"]]
    for n in range(8):
        folder.add(n, {"time_a": row([9] * 3, sizes), "time_b": row([9, 1 + (n >= 4), 9], sizes)})
    make_report(folder.path, tmp_path / "out")
    [plot] = tmp_path.rglob("*.svg")
    assert plot.name.startswith("time-b-")


def test_a_sweep_runs_along_size_or_rows_with_a_line_for_the_rest():
    suite = Suite({"b": {"param_names": ["axis", "rows"]}})
    for params in [(axis, str(2**i)) for axis in "01" for i in (25, 1, 10)]:
        suite.number("b", params)
    sweep = lay_out(suite.cases)
    assert (sweep.axis, sweep.labels) == ("rows", ["2¹", "2¹⁰", "2²⁵"])
    assert sweep.lines == {"axis=0": {2: 0, 0: 1, 1: 2}, "axis=1": {2: 3, 0: 4, 1: 5}}


def test_sizes_are_written_as_powers_where_that_reads_better():
    suite = Suite({})
    for params in [("2", "100", "64"), ("4", "65536", "1024")]:
        suite.number("b", params)
    assert value_labels(suite.cases) == [("2", "100", "2⁶"), ("4", "2¹⁶", "2¹⁰")]


def test_every_job_is_done_and_a_failure_in_any_process_is_raised(tmp_path):
    code = (
        "import pathlib; from reports.dashboard.parallel import run_all\n"
        f"paths = [pathlib.Path({str(tmp_path)!r}, str(n)) for n in [*range(39), 'no/folder']]\n"
        "run_all([path.touch for path in paths])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.count("FileNotFoundError") == 1
    assert len(list(tmp_path.iterdir())) == 39
