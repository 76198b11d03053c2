"""Files from many commits, and github-action-benchmark's."""

import json
from pathlib import Path

import pytest

from reports.analysis.history import open_history
from reports.settings import Settings
from tests.lookback.importing.tools import RESULTS, A, B, google, nvbench, row, state, stored


@pytest.fixture
def commits(project):
    return [project.first, project.commit("Second"), project.commit("Third")]


@pytest.mark.parametrize(
    "context",
    [
        lambda commit: {"gitrev": commit[:7]},
        lambda commit: {"library version": "f" * 40, "GIT_COMMIT_HASH": commit.upper()},
        lambda commit: {"git_describe": f"v1.2-3-g{commit[:9]}"},
        lambda commit: {"llvm_commit": "f" * 40, "sample_commit": commit},
    ],
)
def test_files_go_under_the_commits_that_they_name(bring, commits, context):
    bring(*(google(row("k", n + 1), **context(c)) for n, c in enumerate(commits)), commit=None)
    assert stored(key="commit") == pytest.approx(
        dict(zip(commits, [1e-6, 2e-6, 3e-6], strict=True))
    )


def test_a_files_own_name_may_give_its_commit(commits, command, tmp_path):
    paths = [tmp_path / f"20250301-{commits[0][:7]}.json", tmp_path / commits[1] / "out.json"]
    for time, path in enumerate(paths, 1):
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(nvbench(("k", [state(time)]))))
    assert command("import", *paths).status == 0
    assert stored(key="commit") == {commits[0]: 1, commits[1]: 2}


def test_commits_that_no_repository_holds_keep_their_order_and_subjects(bring):
    def file(commit, day, status="CLEAN"):
        said = {"GIT_COMMIT_HASH": commit, "GIT_COMMIT_DESCRIPTION": f"Day {day}"}
        said |= {"GIT_COMMIT_DATE": f"2025-01-0{day}T10:00:00-06:00", "GIT_CLEAN_STATUS": status}
        return google(row("k", day), **said)

    bring(file(A[:7], 2), file("b" * 7, 1), file("c" * 7, 3, "DIRTY"), commit=None)
    bring(google(row("more", 1)), commit=A)
    found = [(c.id, c.subject) for c in open_history(RESULTS, Settings()).commits]
    assert found[:2] == [("b" * 7, "Day 1"), (A[:7], "Day 2")]
    assert [name for name, _ in found[2:]] == ["ccccccc-dirty"]


def test_files_from_many_commits_are_never_merged_into_one(bring, project, monkeypatch):
    def at(*moments):
        return [google(row("k", n + 1), date=f"2025-03-{at}:00Z") for n, at in enumerate(moments)]

    assert "over a day apart" in bring(*at("01T10:00", "03T10:00"), commit=None, status=2)
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2025-03-01T11:00:00Z")
    head = project.commit("Between")
    assert "after a commit" in bring(*at("01T10:00", "01T12:00"), commit=None, status=2)
    named = [google(row("k", 1), commit=commit) for commit in (A, B)]
    assert "name 2 commits" in bring(*named, commit="HEAD", status=2)
    assert not RESULTS.exists()
    bring(*at("01T12:00", "01T12:05", "01T13:00"), commit=None)
    assert stored(key="commit") == {head: 2e-6}


def bench(name, value, unit):
    return {"name": name, "value": value, "unit": unit}


def entry(number, tool, *benches):
    commit = f"{number:02}" * 20
    about = {"id": commit, "message": f"Change {number}\n\nWhy.", "url": f"https://a.test/{commit}"}
    return {"commit": about, "date": 1_700_000_000_000 + number, "tool": tool, "benches": benches}


def data_js(**suites):
    return b"window.BENCHMARK_DATA = " + json.dumps({"entries": suites}, indent=2).encode()


def changes(command):
    assert command("report").status == 0
    found = json.loads(Path(".asv/report/changes.json").read_text())
    return {change["benchmark"]: (change["commit"][:2], change["kind"]) for change in found}


def test_a_whole_history_comes_with_its_suites_units_and_directions(bring, command, monkeypatch):
    monkeypatch.setattr("reports.report.write_dashboard", lambda *_: Path())  # the slow part

    def suite(tool, name, before, after):
        sides = [before] * 8 + [after] * 8
        return [
            entry(n, tool, bench(name, v * (1 + n % 3 / 500), u)) for n, (v, u) in enumerate(sides)
        ]

    history = data_js(
        Benchmark=suite(
            "pytest", "t/test_io.py::test_read[a]", (200, "iter/sec"), (99, "iter/sec")
        ),
        Catch=suite("catch2", "fib", (600, "ns"), (1.2, "us")),
        Cpp=suite("googlecpp", "fill/8/iterations:5", (4, "ms/iter"), (2, "ms/iter")),
        Size=suite("customSmallerIsBetter", "app", (900, "KiB"), (1.5, "MiB")),
        Score=suite("customBiggerIsBetter", "elo", (1000, "points"), (1500, "points")),
    )
    bring(history + b";\r\n", commit=None)
    assert changes(command) == {
        "t.test_io.test_read.track_iter_per_sec": ("08", "regression"),
        "Catch.fib.track_time": ("08", "regression"),
        "Cpp.fill.track_time": ("08", "improvement"),
        "Size.app.track_bytes": ("08", "regression"),
        "Score.elo.track_points": ("08", "improvement"),
    }
    commits = open_history(RESULTS, Settings()).commits
    assert [(c.subject, c.url) for c in commits] == [
        (f"Change {n}", "https://a.test/" + f"{n:02}" * 20) for n in range(16)
    ]

    bring([bench("elo", "1000", "points")], options=["--suite", "Score"])
    assert command("check", "15" * 20, A).status == 1


def test_a_plain_list_tracks_any_number(bring):
    values = [bench("load", 12, "ms"), bench("drift", -3, "K"), bench("lost", None, "%")]
    bring([*values, bench("app", 900, "KiB"), bench("Go", 5, "ns/op\t 3 allocs/op")])
    assert stored() == pytest.approx(
        {
            "load": 0.012,
            "drift.track_K": -3,
            "lost.track_value": float("nan"),
            "app.track_bytes": 900,
            "Go": 5e-9,
        },
        nan_ok=True,
    )
    assert list(stored("unit").values()) == ["seconds", "K", "%", "KiB", "seconds"]
    assert "value of x must be a number" in bring([bench("x", "1,5", "ms")], status=2)
    assert "has no name" in bring([bench(None, 1, "ms")], status=2)
    assert "plain list" in bring(google(row("k", 1)), options=["--suite", "A"], status=2)


def test_a_script_is_read_as_data_or_not_at_all(bring):
    first = entry(1, "cargo", bench("k", 1, "ns/iter"))
    assert "not JSON" in bring(data_js(A=[first]) + b"; alert(1)", commit=None, status=2)
    first["commit"]["url"] = "javascript:alert(1)"
    bring(data_js(A=[first]), commit=None)
    assert open_history(RESULTS, Settings()).commits[0].url is None
    first["commit"]["id"] = "../up"
    assert "no hash" in bring(data_js(A=[first]), commit=None, status=2)
