"""The wheel, used as a newcomer would: in an empty folder, away from the checkout."""

import csv
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec

import pytest

from lookback.system.installation import HOME, project_version

SOURCES = {name: name for name in ("primitives", "reports", "lookback", "pytest_lookback")}
SOURCES["benchmarks"] = "lookback_bench"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if not find_spec("setuptools"):  # not imported: that fails once pip has been looked for
        pytest.skip("needs setuptools")
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for name in (*SOURCES, "tests"):
        shutil.copytree(HOME / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in (HOME / "pyproject.toml", *HOME.glob("README.md")):
        shutil.copy(path, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    return site


def test_the_wheel_holds_every_source_file_and_no_generic_package(site):
    def files(folder):
        paths = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
        return {path.relative_to(folder) for path in paths if path.is_file()}

    assert {p.name for p in site.iterdir() if p.suffix != ".dist-info"} == set(SOURCES.values())
    for folder, package in SOURCES.items():
        assert files(site / package) == files(HOME / folder)


def test_the_wheel_offers_a_plugin_that_suits_a_program_which_has_imported_ours(site, tmp_path):
    (tmp_path / "test_one.py").write_text("def test_one(lookback): pass")
    code = "import lookback, lookback_bench, primitives, pytest, reports; exit(pytest.main())"
    env = {**os.environ, "PYTHONPATH": f"{site}:{os.environ.get('PYTHONPATH', '')}"}
    command = [sys.executable, "-c", code, "-W", "error::pytest.PytestAssertRewriteWarning"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_quick_run_in_an_empty_folder_gives_a_report(site, empty_project):
    env = {**os.environ, "PYTHONPATH": f"{site}:{os.environ.get('PYTHONPATH', '')}"}
    command = [sys.executable, "-m", "lookback", "run", "--quick", "--bench", r"Sum\..*, 1024\)"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    report = empty_project.root / ".asv/report"
    assert done.returncode == 0, done.stderr
    assert f"Report: {report / 'index.html'}" in done.stdout
    rows = list(csv.DictReader((report / "results.csv").read_text().splitlines()))
    assert {(row["commit"], row["status"]) for row in rows} == {(project_version(HOME), "ok")}
    times = [row for row in rows if row["benchmark"].endswith("track_time")]
    assert len(rows) == 2 * len(times) == 4
    assert all(float(row["fraction_of_copy"]) > 0 for row in times)
