"""`lookback run` on a real Dask scheduler and worker processes, all on loopback."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest

from lookback.checkout.project import Project
from lookback.cluster import archives
from tests.lookback.processes import fit_two_gpus, is_running, until, words_in

pytestmark = [
    pytest.mark.skipif(not find_spec("distributed"), reason="needs distributed"),
    pytest.mark.usefixtures("no_report"),
]
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]

# Notes each case that it begins, and stops for good in case 2 if it can take the file "trap".
LIBRARY = """
    import os, time
    REVISION = {revision}
    begun = set()

    def work(size):
        if size in begun:
            return
        begun.add(size)
        marks, worker = os.environ["MARKS"], os.environ["WORKER"]
        assert os.path.realpath(__file__).startswith(os.path.realpath(worker))
        with open(f"{{marks}}/log", "a") as log:
            print(f"{{REVISION}}/{{size}}", file=log)
        if size == 2 and os.path.exists(f"{{marks}}/trap-{{REVISION}}"):
            os.remove(f"{{marks}}/trap-{{REVISION}}")
            with open(f"{{marks}}/stuck", "w") as stuck:
                print(os.getpid(), worker, file=stuck)
            time.sleep(600)
"""


class Cluster:
    def __init__(self, stack):
        self._stack, self.workers = stack, {}
        # Not under tmp_path: asv's socket would get a path that is too long.
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        file = self._folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        self.address = json.loads(until(lambda: file.exists() and file.read_text()))["address"]

    def add_worker(self, **env):
        """Each has a folder to itself, as if it were another machine."""
        folder = tempfile.mkdtemp(dir=self._folder)
        env = {"TMPDIR": folder, "LOOKBACK_LOCK_DIR": folder, "WORKER": folder, **env}
        self.workers[folder] = self._start("worker", self.address, "--no-nanny", **env)

    def wait_for_workers(self):
        from distributed import Client

        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(len(self.workers), timeout=120)

    def _start(self, kind, *args, **env):
        command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *LOOPBACK, *args]
        process = subprocess.Popen(command, env={**os.environ, **env}, cwd=self._folder)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def cluster(project, tmp_path, monkeypatch):
    monkeypatch.setenv("MARKS", str(tmp_path))
    with contextlib.ExitStack() as stack:
        yield Cluster(stack)


def add_commits(project, *revisions):
    commits = {}
    for revision in revisions:
        project.write("library.py", LIBRARY.format(revision=revision))
        commits[project.commit(f"Revision {revision}")] = revision
    return commits


def run_beside(action, project, *args):
    with ThreadPoolExecutor(1) as pool:
        side = pool.submit(action)
        status, output = project.lookback("run", *args)
        side.result()
    return status, output


def test_a_killed_workers_commit_is_finished_by_another(project, cluster, tmp_path):
    commits = add_commits(project, 21, 22, 23)
    (tmp_path / "trap-22").touch()
    cluster.add_worker()
    cluster.add_worker()

    def kill():
        pid, worker = until(lambda: words_in(tmp_path / "stuck"))
        until(lambda: list(commits)[1] in project.stored())
        cluster.workers[worker].kill()
        until(lambda: not is_running(pid) and not list(Path(worker).glob("lookback-*/input")))

    arguments = (f"{project.first}..HEAD", "--scheduler", cluster.address)
    status, output = run_beside(kill, project, *arguments)
    assert status == 0 and f"Another will finish {list(commits)[1][:8]}" in output
    assert output.count("3 measured.") == 3 and "GB/s" in output
    stored = project.stored()
    assert len([path for path in project.results.glob("*/*") if "-" in path.name]) == 3
    for commit, revision in commits.items():
        assert [case.amounts["bytes"] for case in stored[commit].cases.values()] == [revision] * 3
        assert all(value > 0 for value in stored[commit].values())
    begun = [f"{revision}/{size}" for revision in commits.values() for size in (1, 2, 3)]
    assert sorted(words_in(tmp_path / "log")) == sorted([*begun, "22/2"])

    assert project.lookback("run", *arguments)[1].count("3 already stored") == 3


def test_a_run_that_ends_early_keeps_its_cases_and_leaves_nothing_measuring(
    project, cluster, tmp_path, monkeypatch
):
    first, second = add_commits(project, 31, 32)
    cluster.add_worker()

    def stuck_in(revision, commit):
        (tmp_path / f"trap-{revision}").touch()
        pid, _ = until(lambda: words_in(tmp_path / "stuck"))
        (tmp_path / "stuck").unlink()
        until(lambda: commit in project.stored())
        return pid

    with project.start("run", first, "--scheduler", cluster.address) as run:
        pid = stuck_in(31, first)
        run.kill()
    until(lambda: not is_running(pid))

    def kill_scheduler():
        pid = stuck_in(32, second)
        cluster.scheduler.kill()
        until(lambda: not is_running(pid))

    status, output = run_beside(kill_scheduler, project, second, "--scheduler", cluster.address)
    assert status == 2 and "lost the connection to the scheduler" in output
    assert all(project.stored()[commit].values()[0] > 0 for commit in (first, second))


def test_workers_that_cannot_measure_are_named(project, cluster, monkeypatch):
    arguments = ("run", "--scheduler", cluster.address)
    status, output = project.lookback(*arguments, "--wait", "0")
    assert status == 2 and "no worker that can measure" in output

    cluster.add_worker(LOOKBACK_BACKEND="cuda", CUDA_VISIBLE_DEVICES="")
    status, output = project.lookback(*arguments)
    assert status == 2 and "no worker can measure: LOOKBACK_BACKEND is cuda" in output

    # This commit kills whichever worker measures it.
    cluster.add_worker(VICTIM=str(project.root / "victim"))
    project.write("victim", str(list(cluster.workers.values())[1].pid))
    project.library(10, "os.kill(int(open(os.environ['VICTIM']).read()), 9), time.sleep(600)")
    monkeypatch.setattr("lookback.cluster.dispatch.MOST_DEATHS", 1)
    cluster.wait_for_workers()
    status, output = project.lookback(*arguments)
    assert status == 2 and "is left out" in output and "workers kept dying on" in output


def test_local_workers_spread_over_the_gpus_and_listen_on_loopback(project, tmp_path, monkeypatch):
    import psutil

    fit_two_gpus(project, tmp_path, monkeypatch)
    commits = [project.commit(f"Commit {number}") for number in range(4)]
    hosts = set()

    def look_at_ports():
        until(lambda: words_in(tmp_path / "log"))
        for process in (psutil.Process(), *psutil.Process().children()):
            with contextlib.suppress(psutil.NoSuchProcess):
                found = process.net_connections()
                hosts.update(each.laddr.ip for each in found if each.status == psutil.CONN_LISTEN)

    status, output = run_beside(look_at_ports, project, *commits, "--workers", "3")
    assert status == 0 and output.count("takes turns on that GPU") == 1 and hosts == {"127.0.0.1"}
    stored = project.stored()
    assert set(stored) == set(commits) and len(words_in(tmp_path / "log")) == 4
    found = {(file.run.hardware.model, *file.values("work.track_gpu")) for file in stored.values()}
    assert found == {("Model 0", 0), ("Model 1", 1)}


def test_a_worker_builds_each_commit_and_refuses_what_it_cannot_prove(
    project, cluster, monkeypatch
):
    monkeypatch.setattr("lookback.cluster.dispatch.MOST_ERRORS", 1)
    project.write(".gitignore", "made.py\n_version.py\n")
    project.write("python/pkg/__init__.py", "SIZES = [1, 2]")
    old = project.commit("Add a package")
    project.write("python/pkg/__init__.py", "SIZES = [3]")
    project.write("python/pkg/_version.py", "")
    project.write("made.py", "")
    suite = "import made, pkg._version\ndef track_size(n): return n\ntrack_size.params = pkg.SIZES"
    project.write("benchmarks/work.py", suite)
    cluster.add_worker(ASV_PYTHONPATH=str(project.root / "python"))
    arguments = "run", old, "--scheduler", cluster.address
    status, output = project.lookback(*arguments)
    assert status == 2 and "because of the module made" in output and not project.stored()

    project.write("lookback.toml", "[run]\nbuild = ['touch made.py']")
    assert project.lookback(*arguments)[0] == 0
    assert project.stored()[old].values("work.track_size") == [1, 2]


def test_an_archive_holds_the_project_and_not_what_git_ignores(project, tmp_path, monkeypatch):
    project.write(".gitignore", "secret\n")
    project.write("secret", "")
    project.write("data/large", "x" * 5000)
    (project.root / "link").symlink_to("data")
    project.commit("Add data")
    project.write("untracked.py", "")
    monkeypatch.setattr("lookback.checkout.files.LARGEST_COPY", 4000)
    with Project.open() as opened:
        archive, _ = archives.pack_project(opened)
        monkeypatch.setattr(archives, "LARGEST", 1)
        with pytest.raises(Exception, match="largest file is data/large"):
            archives.pack_commit(opened, opened.revisions("HEAD")[0])
    subprocess.run(["tar", "xz", "-C", tmp_path], input=archive, check=True)
    tree = tmp_path / "working-tree"
    assert (tree / "untracked.py").exists() and not os.path.lexists(tree / "secret")
    assert (tree / "link").readlink() == Path("data") and not (tree / "data/large").is_symlink()
    assert (tree / "link/large").read_text() == "x" * 5000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--workers", "0"], "--workers"),
        (["--workers", "1", "--scheduler", "tcp://127.0.0.1:{}"], "give only one"),
        (["--scheduler", ""], "is empty"),
        (["--scheduler", "nonsense://127.0.0.1:{}"], "cannot reach a Dask scheduler"),
        (["--scheduler", "tcp://127.0.0.1:{}", "--wait", "1"], "cannot reach a Dask scheduler"),
    ],
)
def test_bad_arguments_give_status_2_and_the_cause(project, arguments, message):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        status, output = project.lookback("run", *(word.format(port) for word in arguments))
    assert status == 2 and message in output


def test_without_dask_the_extra_is_named(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, output = project.lookback("run", "--workers", "2")
    assert status == 2 and '".[cluster]"' in output
