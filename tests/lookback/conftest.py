"""A small project in a real git repository, and the command line run on it."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

from lookback.cli.main import main
from lookback.system.installation import HOME
from lookback_bench.harness.asv.reading import decode

SUITE = """
    from lookback_bench import Benchmark

    class Work(Benchmark):
        params = [1, 2, 3]
        param_names = ["size"]
        quick_params = [1]

        def setup(self, size):
            try:
                import library
            except ModuleNotFoundError:
                raise NotImplementedError("no library") from None
            self.library = library
            # Tells the tests which revision was imported.
            self.bytes, self.items = library.REVISION, size

        def run(self, size):
            self.library.work(size)
"""


class Project:
    def __init__(self, root, capsys):
        self.root, self._capsys = root, capsys
        self.results = root / ".asv" / "results"

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))

    def library(self, revision, work="pass"):
        self.write("library.py", f"import os, time\nREVISION = {revision}\ndef work(size): {work}")

    def git(self, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *args], cwd=self.root, text=True).strip()

    def commit(self, subject):
        self.git("add", "--all", "--", ".", ":!.asv")
        self.git("commit", "--quiet", "--allow-empty", "--no-gpg-sign", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def lookback(self, *args):
        """The exit status, and all that was printed."""
        with pytest.raises(SystemExit) as stop:
            main(list(args))
        return stop.value.code, "".join(self._capsys.readouterr())

    def start(self, *args, **env):
        """`lookback` in a process of its own."""
        env = {**os.environ, "PYTHONPATH": f"{HOME}:{os.environ.get('PYTHONPATH', '')}", **env}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [sys.executable, "-m", "lookback", *args], env=env, text=True, **pipes
        )

    def stored(self):
        """Each result file, by its commit's label or hash."""
        files = map(Stored, self.results.glob("*/*-*.json"))
        return {file.run.label or file.data["commit_hash"]: file for file in files}


class Stored:
    def __init__(self, path):
        self.path, self.data = path, json.loads(path.read_text())
        self.run = decode(self.data)
        self.cases = self.run.cases.get("work.Work.track_time", {})

    def row(self, name="work.Work.track_time"):
        return dict(zip(self.data["result_columns"], self.data["results"][name], strict=False))

    def values(self, name="work.Work.track_time"):
        return self.row(name)["result"]


@pytest.fixture
def empty_project(tmp_path, monkeypatch, capsys):
    root = tmp_path / "a project"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setenv("LOOKBACK_BACKEND", "host")
    monkeypatch.setenv("LOOKBACK_LOCK_DIR", str(tmp_path))
    return Project(root, capsys)


@pytest.fixture
def project(empty_project):
    project = empty_project
    config = {"version": 1, "project": "sample", "repo": ".", "branches": ["HEAD"]}
    config |= {"environment_type": "existing", "launch_method": "forkserver"}
    config |= {"results_dir": ".asv/results", "html_dir": ".asv/html"}
    project.write("asv.conf.json", json.dumps(config))
    project.write("benchmarks/__init__.py", "")
    project.write("benchmarks/work.py", SUITE)
    project.library(10)
    project.git("init", "--quiet")
    project.first = project.commit("First")
    return project


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes longer than measuring, and has tests of its own."""
    monkeypatch.setattr("reports.report.make_report", lambda results, out, **_: out)
