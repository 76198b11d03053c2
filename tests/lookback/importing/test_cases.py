"""What makes a case the same one from commit to commit, and which series it has."""

import json
import math

import numpy as np
import pytest

from lookback.checkout.revisions import Revision
from lookback.importing.files import read_file
from lookback.importing.filing import file_run
from lookback_bench.harness.pytest_names import axes_of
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


def repeats(name, time, **more):
    return [row(name, time * (1 + n / 997), **more) for n in range(9)]


def verdicts(command):
    done = command("check", A, B, "--format", "json")
    cases = json.loads(done.out)["cases"]
    return done.status, {f"{c['benchmark']} {c['params']}".strip(): c["verdict"] for c in cases}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "/repeats:5"),
        ("/iterations:5", "/iterations:20"),
        ("/min_time:0.100", "/min_time:2.000/min_warmup_time:1.000"),
    ],
)
def test_how_long_a_case_ran_is_no_parameter(bring, command, before, after):
    bring(google(*repeats(f"sort/64{before}", 1)))
    bring(google(*repeats(f"sort/64{after}", 10)), commit=B)
    assert verdicts(command) == (1, {"bench.sort.track_time arg0=64": "slower"})


def test_an_argument_may_be_called_iterations(bring):
    bring(google(row("solve/iterations:5", 5), row("solve/iterations:50", 50)))
    assert stored() == pytest.approx({f"bench.solve iterations={n}": n * 1e-6 for n in (5, 50)})


def numpy_sweep(*sizes):
    params = ({"n": f"UNSERIALIZABLE[np.int64({n})]"} for n in sizes)
    return pytest_benchmark(
        *(case(f"test_sum[n{i}]", sizes[i] * 1e-6, each) for i, each in enumerate(params))
    )


def test_numpy_parameters_are_known_by_their_values(bring, command):
    bring(numpy_sweep(1000, 10000))
    bring(numpy_sweep(100, 1000, 10000), commit=B)
    name = "tests.test_ops.test_sum.track_time n="
    words = {f"{name}100": "new", f"{name}1000": "same", f"{name}10000": "same"}
    assert verdicts(command) == (0, words)


LONG = list(range(3000))


@pytest.mark.parametrize(
    ("params", "case_id", "axes"),
    [
        ({"n": np.int64(8), "on": np.True_}, "n0-on0", {"n": "8", "on": "True"}),
        ({"p": np.float32(0.1), "s": (np.int32(2), 3)}, "p1-s1", {"p": "0.1", "s": "(2, 3)"}),
        ({"data": LONG}, "sorted", {"id": "'sorted'"}),
        ({"data": LONG}, "data1", {"id": "'data1 of 3000'"}),
        ({"x": np.ones((4, 8))}, "x0", {"id": "'x0 of 4x8'"}),
        ({"n": np.int64(8), "f": lambda: 0}, "n2-<lambda>", {"id": "'8-<lambda>'"}),
    ],
)
def test_a_label_is_short_and_no_mere_position(params, case_id, axes):
    assert axes_of(params, case_id) == axes


def test_long_settings_and_texts_stay_apart_under_short_names():
    texts = ["x" * 5000 + end for end in "ab"]
    found = [axes_of({"text": text}, text) for text in texts]
    found += [axes_of({"config": {"text": text}}, "config0") for text in texts]
    assert len({axes["id"] for axes in found if len(axes["id"]) < 80}) == 4


def test_pytest_benchmarks_reprs_are_read(bring):
    def opaque(value):
        return f"UNSERIALIZABLE[{value!r}]"

    extra = {"bytes": opaque(np.int64(4000)), "rows": opaque(np.int32(7)), "time": 2.5}
    bring(
        pytest_benchmark(
            case("test_a[sorted]", 1e-6, {"data": LONG}, **extra, note="text", loss=math.nan),
            case("test_b[x0]", 2e-6, {"x": opaque(np.arange(300))}),
        )
    )
    assert stored() == {
        "tests.test_ops.test_a id=sorted": 1e-6,
        "tests.test_ops.test_a.track_rows id=sorted": 7,
        "tests.test_ops.test_a.track_own_time id=sorted": 2.5,
        "tests.test_ops.test_b id=x0 of 300": 2e-6,
    }
    assert stored("gb_per_s")["tests.test_ops.test_a id=sorted"] == pytest.approx(4)


@pytest.mark.parametrize(
    ("before", "stored_axes", "after", "name"),
    [
        (
            google(*repeats("sort/64/iterations:5", 1)),
            {"arg0": "64", "iterations": "5"},
            google(*repeats("sort/64/iterations:20", 10)),
            "bench.sort.by_arg0.track_time arg0=64",
        ),
        (
            numpy_sweep(100),
            {"id": "'n0'"},
            pytest_benchmark(case("test_sum[n0]", 1e-3, {"n": "UNSERIALIZABLE[np.int64(100)]"})),
            "tests.test_ops.test_sum.by_n.track_time n=100",
        ),
        (
            pytest_benchmark(case("test_a[up]", 1e-3, {"data": LONG})),
            {"data": repr(LONG)},
            pytest_benchmark(case("test_a[up]", 1e-2, {"data": LONG})),
            "tests.test_ops.test_a.by_id.track_time id=up",
        ),
    ],
    ids=["settings", "positions", "lists"],
)
def test_a_history_under_the_parameters_of_an_earlier_release_carries_on(
    bring, command, tmp_path, before, stored_axes, after, name
):
    (tmp_path / "old.json").write_text(json.dumps(before))
    (run,) = read_file(tmp_path / "old.json")
    run.timings[0].axes, run.timings[0].former, run.settings = stored_axes, [], ()
    file_run(RESULTS, run, Revision(A, 0))
    for _ in range(2):
        bring(after, commit=B)
        assert verdicts(command) == (1, {name: "slower"})


@pytest.mark.parametrize("rate", [math.inf, math.nan])
def test_a_rate_that_is_not_finite_loses_nothing_else(bring, rate):
    bring(
        google(row("g", 1, cpu_time=0, bytes_per_second=rate, items_per_second=rate, own=rate)),
        nvbench(("n", [state(2e-6, figures={"nv/cold/bw/item_rate": rate})])),
        pytest_benchmark(case("test_p", 3e-6, bytes=rate)),
    )
    assert stored() == {"bench.g": 1e-6, "bench.n": 2e-6, "tests.test_ops.test_p": 3e-6}
    assert read_folder(RESULTS).points[["bytes", "items"]].isna().all(axis=None)


@pytest.mark.parametrize("device", [1, 32765, -1430532899])
def test_the_device_of_a_state_that_has_none_is_ignored(bring, device):
    timed = state(device=device, figures={"nv/cpu_only/time/cpu/mean": 0.1}, N=1)
    content = nvbench(("k", [timed, state(device=device, skip="no", N=2)]), devices=["H", "A"])
    content["benchmarks"][0]["devices"] = None
    bring(content)
    assert stored("machine") == {"bench.k N=1": "cuda: H", "bench.k N=2": "cuda: H"}


def test_googles_counters_are_judged_each_in_its_own_direction(bring, command):
    def file(time, swaps):
        rows = repeats("sort", time, swaps=swaps)
        for each in rows:
            each |= {"keys": 4096 / (each["cpu_time"] * 1e-6), "GB/s": 8 / each["cpu_time"]}
        return google(*rows)

    bring(file(4, 12))
    assert stored()["bench.sort.track_swaps"] == 12
    assert list(stored("unit").values()) == ["seconds", "", "1/s", "GB/s"]
    bring(file(2, 24), commit=B)
    words = {"time": "faster", "keys": "faster", "GB/s": "faster", "swaps": "slower"}
    assert verdicts(command) == (1, {f"bench.sort.track_{k}": v for k, v in words.items()})


def test_nvbenchs_own_summaries_and_cuptis_are_series(bring):
    figures = {"setup": 0.25, "nv/cupti/l2_hit_rate": 0.5, "nv/cupti/sample_size": 3}
    timed = state(1e-3, figures=figures | {"nv/batch/time/gpu/mean": 5e-4})
    for summary, hint in zip(timed["summaries"][1:], ["duration", "percentage"], strict=False):
        summary["hint"] = hint
    bring(nvbench(("k", [timed])))
    assert stored() == {
        "bench.k": 1e-3,
        "bench.k.track_setup": 0.25,
        "bench.k.track_cupti/l2_hit_rate": 0.5,
        "bench.k.batch": 5e-4,
    }
    assert stored("unit")["bench.k.track_setup"] == "seconds"


def test_a_counter_in_several_files_takes_their_median(bring):
    bring(*(google(row("k", 1, swaps=swaps)) for swaps in (9, 1, 2)))
    assert stored()["bench.k.track_swaps"] == 2


def test_a_damaged_list_of_benchmarks_is_left_as_it_is(bring):
    bring(google(row("k", 1)))
    index = RESULTS / "benchmarks.json"
    index.write_text(index.read_text()[:-20])
    before = on_disk()
    assert "benchmarks.json: it is cut short" in bring(google(row("new", 1)), commit=B, status=2)
    assert on_disk() == before


@pytest.mark.parametrize(("indent", "encoding"), [(4, "utf-8"), (2, "utf-8-sig")])
def test_a_sound_list_of_benchmarks_keeps_its_lines(bring, indent, encoding):
    text = json.dumps({"a.track_rate": {"unit": "GB/s"}, "version": 2}, indent=indent)
    RESULTS.mkdir(parents=True)
    (RESULTS / "benchmarks.json").write_text(text, encoding)
    bring(google(row("k", 1)))
    assert set(text.splitlines()) < set((RESULTS / "benchmarks.json").read_text().splitlines())
