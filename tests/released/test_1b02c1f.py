"""What release 1b02c1f stored and printed.

`results/` is `lookback run --quick` on each commit of history.py, and `outputs/` is what that
release made of it. `sample/` holds the H200 results that it shipped, and its report on them.
"""

import json
import lzma
import shutil
import sysconfig
from unittest.mock import ANY

import pytest

from lookback.system import installation
from reports import load_results
from tests.released import history
from tests.released.history import make_repository
from tests.released.outputs import assert_extends, assert_report_extends, rows
from tests.reports.folders import H200_RESULTS

HERE = history.HERE / "1b02c1f"


@pytest.fixture
def commits(tmp_path, monkeypatch):
    root = tmp_path / "shop"
    hashes = make_repository(root, "1b02c1f")
    shutil.copytree(HERE / "results", root / ".asv/results")
    monkeypatch.chdir(root)
    monkeypatch.setenv("LOOKBACK_BACKEND", "host")
    return hashes


def test_the_sample_gives_the_same_files(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("reports.report.write_dashboard", lambda *_: tmp_path)  # the slow part
    assert command("report", "--results", H200_RESULTS, "--out", tmp_path).status == 0
    released = lzma.decompress((HERE / "sample/results.csv.xz").read_bytes()).decode()
    assert_extends(rows((tmp_path / "results.csv").read_text()), rows(released))
    changes = (json.loads((f / "changes.json").read_text()) for f in (tmp_path, HERE / "sample"))
    found, released = (
        {(c["benchmark"], c["params"], c["commit"][:8], c["kind"]): c for c in some}
        for some in changes
    )
    # The release lost steps beside the first commit once later ones came, and took a level for
    # the mean of its values, where it is now their median.
    assert {key[2] for key in found.keys() ^ released.keys()} == {"ddb28f84", "0611c9ac"}
    assert len(released.keys() - found.keys()) <= 1
    for key in found.keys() & released.keys():
        first_keys = dict(list(found[key].items())[: len(released[key])])
        levels = {
            side: pytest.approx(released[key][side], rel=0.01) for side in ("before", "after")
        }
        assert first_keys == released[key] | levels


def test_stored_results_and_settings_give_the_same_files(commits, tmp_path, command):
    out = tmp_path / "report"
    assert_report_extends(command, out, HERE / "outputs")
    assert len(load_results(".asv/results")) == len(rows((out / "results.csv").read_text()))


def test_check_gives_the_same_verdicts(commits, command):
    result = command("check", commits[2], commits[3], "--format", "json")
    found, released = json.loads(result.out), json.loads((HERE / "outputs/check.json").read_text())
    assert result.status == 1
    for case in released["cases"]:  # its width is an estimate, which may improve
        case["interval"] = ANY
    assert_extends(found.pop("cases"), released.pop("cases"))
    assert_extends([found], [released])


def test_the_suite_still_runs_and_resumes_its_history(commits, tmp_path, monkeypatch, command):
    # As if on the machine, and under the Python, that stored them.
    probe = installation.probe() | {"model": "AMD EPYC"}
    monkeypatch.setattr(installation, "probe", lambda: probe)
    python = sysconfig.get_python_version()
    for path in list(tmp_path.glob("shop/.asv/results/*/*-py3.11.json")):
        text = path.read_text().replace('3.11"', f'{python}"')
        path.unlink()
        path.with_name(path.name.replace("3.11", python)).write_text(text)
    monkeypatch.setattr("reports.report.make_report", lambda results, out, **_: out)
    before = load_results(".asv/results")

    def known_series():
        table = load_results(".asv/results")
        return table[table["benchmark"].isin(before["benchmark"])].reset_index(drop=True)

    result = command("run", "--quick", commits[-1])
    assert result.status == 0 and "1 skipped, 5 already stored" in result.out
    assert known_series().equals(before)

    result = command("run", "--quick", "--force", commits[-1])
    assert result.status == 0 and "5 measured, 1 skipped" in result.out
    after = known_series()
    labels = ["commit", "machine", "env", "benchmark", "params", "status", "unit"]
    assert after[labels].equals(before[labels])
    exact = before["unit"] != "seconds"
    assert after["value"][exact].equals(before["value"][exact])
