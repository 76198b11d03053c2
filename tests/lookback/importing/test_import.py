import json
import math
from pathlib import Path

import pytest
from asv.results import Results

from reports import load_results
from reports.results.folder import read_folder
from tests.lookback.importing.tools import (
    RESULTS,
    A,
    B,
    case,
    google,
    nvbench,
    on_disk,
    pytest_benchmark,
    row,
    state,
    stored,
)


def test_nvbench_axes_become_parameters_and_amounts_come_from_the_mean(bring):
    figures = {
        "nv/cold/time/gpu/median": 1e-3,
        "nv/cold/time/cpu/mean": 9.0,
        "nv/cold/bw/global/bytes_per_second": 4e9,
        "nv/cold/bw/item_rate": 1e6,
        "nv/batch/time/gpu/mean": 5e-4,
    }
    bring(nvbench(("copy", [state(2e-3, figures=figures, T="F32", N=1024, Share=0.5)])))
    cold, batch = (f"bench.copy{kind} T=F32, N=1024, Share=0.5" for kind in ("", ".batch"))
    assert stored() == {cold: 1e-3, batch: 5e-4}
    assert stored("gb_per_s") == pytest.approx({cold: 8, batch: 16})
    assert stored("items_per_s") == pytest.approx({cold: 2e6, batch: 4e6})
    assert read_folder(RESULTS).points["on_device"].all()


def test_nvbench_errors_fail_and_other_skips_do_not(bring):
    states = [state(1e-3, N=1), state(skip="too large", N=2)]
    states += [state(skip="Unexpected error: illegal address", N=3), state(N=4)]
    said = bring(nvbench(("k", states)))
    assert list(stored("status").values()) == ["ok", "skipped", "failed"]
    assert "bench.k(N=3) failed: Unexpected error: illegal address" in said
    assert "left out: 1" in said


def test_each_gpu_is_a_machine(bring, command):
    states = [state(3e-3, device=3), state(1e-3, device=1), state(2e-3, device=2)]
    bring(nvbench(("k", states), devices=["H100", "H100", "A100", "H100"]))
    assert stored(key="machine") == {"cuda: H100": 1e-3, "cuda: A100": 2e-3, "cuda: H100 (2)": 3e-3}
    assert command("report").status == 0
    assert Path(".asv/report/results.csv").read_text().count("bench.k.track_time") == 3


def test_a_time_on_the_cpu_is_not_taken_for_the_gpus(bring):
    bring(nvbench(("k", [state(device=None, figures={"nv/cpu_only/time/cpu/mean": 0.1})])))
    assert stored() == {"bench.k": 0.1}
    assert not read_folder(RESULTS).points["on_device"].any()


@pytest.mark.parametrize(
    ("figures", "quartiles"),
    [
        ({"q1": 0.5, "q3": 2.0, "stdev/relative": 0.1}, [0.5, 2.0]),
        ({"stdev/relative": 0.1}, [0.93255, 1.06745]),
        ({"stdev/relative": math.inf}, [math.nan, math.nan]),
    ],
)
def test_a_spread_carries_over(bring, figures, quartiles):
    figures = {f"nv/cold/time/gpu/{name}": value for name, value in figures.items()}
    bring(nvbench(("k", [state(1.0, figures=figures | {"nv/cold/sample_size": 50})])))
    found = read_folder(RESULTS).points[["q25", "q75"]].iloc[0].tolist()
    assert found == pytest.approx(quartiles, rel=1e-4, nan_ok=True)


def test_a_mean_is_never_compared_with_a_median(bring, command):
    bring(nvbench(("k", [state(1e-3)])))
    bring(nvbench(("k", [state(1e-3, figures={"nv/cold/time/gpu/median": 5e-4})])), commit=B)
    done = command("check", A, B)
    assert done.status == 2 and "new benchmark version" in done.out + done.err


def test_google_units_names_and_arguments(bring):
    bring(
        google(
            row("copy<std::pair<int, int>>/1024", 5, time_unit="ns"),
            row("Fixture/sort/n:8/-2/manual_time/threads:4", 5, time_unit="ms"),
            row("slow", 2, time_unit="s"),
            {"name": "copy_BigO", "run_type": "aggregate", "aggregate_name": "BigO"},
        )
    )
    assert stored() == pytest.approx(
        {
            "bench.copy<std::pair<int, int>> arg0=1024": 5e-9,
            "bench.Fixture.sort.manual_time n=8, arg1=-2, threads=4": 5e-3,
            "bench.slow": 2,
        },
        abs=0,
        rel=1e-9,
    )


@pytest.mark.parametrize(("clock", "rate"), [("", 4e9), ("/real_time", 1e9), ("/manual_time", 1e9)])
def test_google_rates_are_over_the_clock_that_the_benchmark_chose(bring, clock, rate):
    bring(google(row(f"k{clock}", 4, cpu_time=1, bytes_per_second=rate)))
    assert read_folder(RESULTS).points["bytes"].tolist() == [4000]


def test_google_repetitions_and_aggregates(bring):
    def aggregates(name, *kinds):
        return [row(name, {"mean": 11, "median": 2, "stddev": 16}[kind], kind) for kind in kinds]

    old = [{k: v for k, v in r.items() if k[:3] != "run"} for r in aggregates("old", "median")]
    bring(
        google(
            *(row("all", time) for time in (30, 1, 2)),
            *aggregates("all", "mean", "median", "stddev"),
            *aggregates("only", "mean", "median", "stddev"),
            *aggregates("mean", "mean", "stddev"),
            *old,
        )
    )
    wanted = {"bench.all": 2e-6, "bench.only": 2e-6, "bench.mean": 11e-6, "bench.old": 2e-6}
    assert stored() == pytest.approx(wanted)


def test_google_errors_and_skips_have_no_time(bring):
    error = {"error_occurred": True, "error_message": "no \x1b[2J device"}
    said = bring(google(row("a", 3), row("a", 0, **error), row("b", 0, skipped=True), row("c", 1)))
    assert stored("status") == {"bench.a": "failed", "bench.b": "skipped", "bench.c": "ok"}
    assert "device" in said and "\x1b" not in said


def test_google_threads_are_not_compared_across_its_change_of_meaning(bring, command):
    bring(google(row("k/threads:4", 1), row("plain", 1)))
    bring(google(row("k/threads:4", 4), row("plain", 1), library_version="v1.9.1"), commit=B)
    assert "new benchmark version" in command("check", A, B).out


def test_cases_that_share_a_name_stay_apart(bring):
    twins = row("k/1", 1, family_index=0), row("k/1", 2, family_index=1)
    bring(google(*twins, row("k/1/2", 3, family_index=2)), google(twins[1], executable="x/other"))
    assert stored() == pytest.approx(
        {
            "bench.k arg0=1": 1e-6,
            "bench.k.2 arg0=1": 2e-6,
            "bench.k.by_arg0_and_arg1 arg0=1, arg1=2": 3e-6,
            "other.k arg0=1": 2e-6,
        }
    )


def test_parameters_are_matched_by_name_from_commit_to_commit(bring):
    bring(nvbench(("k", [state(1.0, M=1, N=2)])))
    bring(nvbench(("k", [state(2.0, N=1, M=2)]), ("k", [state(3.0, M=1, K=2)])), commit=B)
    assert stored() == {
        "bench.k M=1, N=2": 1.0,
        "bench.k M=2, N=1": 2.0,
        "bench.k.by_K_and_M M=1, K=2": 3.0,
    }


def test_a_long_list_of_shapes_is_one_parameter(bring):
    shapes = [state(1.0 + n, M=n, N=n, K=n) for n in range(200)]
    bring(nvbench(("k", shapes)))
    bring(nvbench(("k", [state(0.5, M=3, N=3, K=3)])))
    values = stored()
    assert len(values) == 200 and values["bench.k K, M, N=(3, 3, 3)"] == 0.5


def test_pytest_benchmark_gives_sweeps_of_medians(bring):
    dtype, opaque = "UNSERIALIZABLE[torch.float16]", "UNSERIALIZABLE[<function f at 0x7f01>]"
    bring(
        pytest_benchmark(
            case("TestA::test_sum[8-dtype0]", 1e-3, {"n": 8, "dtype": dtype}, bytes=2e6, items="x"),
            case("test_call[a::b[0]]", 2e-3, {"f": opaque}),
        )
    )
    name = "tests.test_ops.TestA.test_sum n=8, dtype=torch.float16"
    assert stored() == {name: 1e-3, "tests.test_ops.test_call id=a::b[0]": 2e-3}
    assert stored("gb_per_s")[name] == pytest.approx(2)
    assert set(stored("env").values()) == {"pytest-benchmark-py3.12"}


def test_importing_twice_changes_nothing(bring):
    files = [
        nvbench(("k", [state(1e-3, N=1), state(skip="no", N=2)])),
        google(row("a", 1.1), row("a", 2.3), row("b", 0, error_occurred=True)),
        google(row("c", 1, items_per_second=1e9 / 3), library_version="v1.9.1"),
        pytest_benchmark(case("test_a", 1e-3)),
    ]
    bring(*files)
    before = on_disk()
    for again in (files, files[::-1], files[1:2] * 2):
        assert "Stored" not in bring(*again)
        assert on_disk() == before


def test_later_files_add_cases_and_replace_only_their_own(bring):
    spread = {"nv/cold/time/gpu/stdev/relative": 0.1, "nv/cold/sample_size": 9}
    rate = {"nv/cold/bw/item_rate": 5}
    bring(nvbench(("k", [state(1.0, figures=spread | rate, N=1), state(2.0, figures=rate, N=2)])))
    said = bring(nvbench(("k", [state(4.0, N=3), state(3.0, N=2)])))
    bring(nvbench(("k", [state(skip="no", N=4)])))
    assert "1 in place of earlier values" in said
    points = read_folder(RESULTS).points
    assert points["value"].tolist()[:3] == [1, 3, 4]
    for column in ("items", "q25"):
        assert points[column].notna().tolist() == [True, False, False, False]
    assert Results.load(str(next(RESULTS.glob("*/aaaa*")))).commit_hash == A


def test_a_case_in_several_files_takes_their_median(bring):
    bring(*(nvbench(("k", [state(time)])) for time in (9.0, 1.0, 2.0)))
    assert stored() == {"bench.k": 2.0}


GOOD = nvbench(("k", [state(1e-3)]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(GOOD).encode()[:-9], "cut short"),
        (b"[" * 100_000, "cut short"),
        (b"", "it is empty"),
        (bytes(range(256)), "not JSON"),
        ([1], "not a result file of"),
        ({"version": "1.0", "benchmarks": []}, "not a result file of"),
        ({"devices": [], "benchmarks": []}, "version 0 of nvbench's JSON"),
        (nvbench(("k", [state(-1.0)])), "must be a number"),
        (nvbench(("k", [state(1.0, device=7)])), "device 7"),
        (nvbench(("k", [{"device": 0}])), "lacks 'axis_values'"),
        (nvbench(("k", [3])), "damaged"),
        (google(), "holds no times"),
        (google(row("k", math.nan)), "real_time of k must be a number"),
        (google(row("k", 1, time_unit="min")), "'min'"),
        (google(row("k", 1), json_schema_version=2), "version 2"),
        (pytest_benchmark(case("test_a", math.inf)), "median of"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_nothing_is_stored(bring, content, cause):
    said = bring(GOOD, content, status=2)
    assert "1.json" in said and cause in said
    assert not RESULTS.exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_a_windows_shell_saved(bring, encoding):
    content = google(row("größe", 1), executable="C:\\build\\bench.exe")
    bring(json.dumps(content, ensure_ascii=False).encode(encoding))
    assert stored() == {"bench.größe": 1e-6}


def test_without_a_repository_a_commit_needs_its_full_hash_and_keeps_its_place(bring):
    for commit in (None, "abc123"):
        assert "--commit and its full hash" in bring(GOOD, commit=commit, status=2)
    bring(GOOD)
    bring(GOOD, commit=B)
    bring(nvbench(("later", [state(1.0)]), devices=["A100"]), commit=A.upper())
    assert list(dict.fromkeys(load_results(RESULTS).sort_values("date")["commit"])) == [A, B]


def test_uncommitted_code_is_not_stored_as_a_commit(project, bring):
    project.write("build/out.o", "")
    bring(GOOD, commit=None)
    project.library(11)
    assert "uncommitted" in bring(nvbench(("k", [state(2e-3)])), commit=None)
    assert stored(key="commit") == {project.first: 1e-3, f"{project.first}-dirty": 2e-3}
    assert project.stored()[project.first].run.subject == "First"
    assert "is a range" in bring(GOOD, commit="HEAD~1..HEAD", status=2)


def test_pytest_benchmark_names_its_own_commit(bring):
    clean, dirty = (pytest_benchmark(case("t", 1.0 + n), commit=A, dirty=n) for n in (0, 1))
    bring(clean, dirty, commit=None)
    assert "Warning: the file says that it measured aaaaaaaa with" in bring(dirty, commit=B)
    assert stored(key="commit") == {A: 1.0, f"{A}-dirty": 2.0, B: 2.0}


def test_the_machine_can_be_named(bring):
    bring(google(row("k", 1)), options=["--machine", "../H100"])
    assert stored(key="machine") == {"host: ../H100": 1e-6}
    assert len(list(RESULTS.glob("*/*-*.json"))) == 1
    assert "name no GPU" in bring(GOOD, options=["--machine", "x"], status=2)


@pytest.mark.parametrize(
    "write",
    [
        lambda time: nvbench(("k", [state(time)])),
        lambda time: google(row("k", time)),
        lambda time: pytest_benchmark(case("test_k", time)),
    ],
)
def test_the_gate_finds_a_regression(bring, command, write):
    commits = [f"{number}" * 40 for number in range(1, 8)]
    for number, commit in enumerate(commits):
        bring(write((1 + number % 3 / 1000) * (2 if number >= 5 else 1)), commit=commit)
    assert command("check", commits[3], commits[4]).status == 0
    assert command("check", commits[4], commits[5]).status == 1
