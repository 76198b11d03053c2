"""The GPU results that ship in the package."""

import re

from lookback.cli.report import SAMPLE
from reports.dashboard import gallery


def test_the_sample_is_small_and_names_no_machine():
    files = [path for path in SAMPLE.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 2_000_000
    assert [path.name for path in files if re.search(r'"/\w', path.read_text())] == []
    assert all(path.name.startswith("cuda-NVIDIA-") for path in SAMPLE.iterdir() if path.is_dir())


def test_one_command_opens_it_and_leaves_the_user_s_report_alone(folder, command, monkeypatch):
    opened = []
    monkeypatch.setattr(gallery, "ALLOWANCES", {"sweep": 3, "heat": 1})  # drawing is slow
    monkeypatch.setattr("webbrowser.open", opened.append)
    result = command("report", "--sample", "--open")
    out = folder.path.with_name("sample-report")
    assert (result.status, result.err, opened) == (0, "", [(out / "index.html").as_uri()])
    assert "No browser" in result.out and not out.with_name("report").exists()
    assert "cuda: NVIDIA" in (out / "results.csv").read_text()


def test_the_sample_and_other_results_exclude_each_other(folder, command):
    result = command("report", "--sample", "--results", folder.path)
    assert result.status == 2 and "give one of them" in result.err
