"""The GPU results that ship in the package."""

import re
import subprocess
import sys
from importlib.util import find_spec

import pytest

from lookback.cli.report import SAMPLE, SAMPLE_PROJECT
from reports.dashboard import gallery
from tools.record_sample.__main__ import EDITS, make_project


def test_the_sample_is_small_and_names_no_machine():
    files = [path for path in SAMPLE.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 2_000_000
    texts = [path for path in files if path.name != SAMPLE_PROJECT]
    assert [path.name for path in texts if re.search(rb'"/\w', path.read_bytes())] == []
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
    summary = (out / "summary.md").read_text()
    assert "features = tokens.t().contiguous()" in summary and "could be judged" not in summary


def test_the_sample_and_other_results_exclude_each_other(folder, command):
    result = command("report", "--sample", "--results", folder.path)
    assert result.status == 2 and "give one of them" in result.err


@pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch")
def test_a_new_sample_names_the_edited_line_without_its_repository(folder, command, monkeypatch):
    project, sample = folder.path.with_name("project"), folder.path.with_name("sample")
    # Far beyond any noise of this machine.
    plain = "contiguous(); [tokens.t().contiguous() for _ in range(200)]"
    edits = [(subject, old, new.replace("contiguous()", plain)) for subject, old, new in EDITS]
    monkeypatch.setattr("tools.record_sample.__main__.EDITS", edits)
    commits = make_project(project, sample)
    run = [sys.executable, "-m", "lookback", "run", "--results", sample, "--bench", "pool.*4096"]
    subprocess.run([*run, *commits[5:8]], cwd=project, check=True)
    monkeypatch.setattr("lookback.cli.report.SAMPLE", sample)
    assert command("report", "--sample", "--out", "out").status == 0
    summary = (folder.path.parents[1] / "out/summary.md").read_text()
    assert f"{commits[6][:8]} Pool along the last axis (planted)" in summary
    assert re.search(r"ops.py:22.*: features = tokens.t\(\).contiguous\(\)", summary)
