import json
import math

import numpy as np
import pytest

from tests.lookback.gate.simulation import check_stored, slower_cases
from tests.reports.folders import Repository, commit_id, row

BASE, HEAD = commit_id(0), commit_id(1)
STATUS = {"same": 0, "slower": 1, "noisy": 2}


@pytest.fixture
def check(command):
    def run(base=BASE, head=HEAD, *options):
        result = command("check", base[:7], head[:7], "--format", "json", *options)
        cases = json.loads(result.out)["cases"]
        return result.status, {case["benchmark"]: case["verdict"] for case in cases}

    return run


def add_pair(folder, spread=0.003, **pairs):
    for n in (0, 1):
        rows = {name: row([p[n]], spread=spread) for name, p in pairs.items() if p[n] != "absent"}
        folder.add(n, rows)


def test_each_case_gets_a_verdict_with_its_size_and_interval(folder, command):
    add_pair(folder, time_a=(1, 1.3), time_b=(1, 0.7), time_c=(1, 1.002), time_d=(1, 1.06))
    result = command("check", BASE, HEAD, "--format", "json")
    whole = json.loads(result.out)
    assert (result.status, whole["version"], whole["passed"], whole["head"]) == (1, 1, False, HEAD)
    assert [(case["benchmark"], case["verdict"]) for case in whole["cases"]] == [
        ("time_a", "slower"),
        ("time_b", "faster"),
        ("time_d", "noisy"),
        ("time_c", "same"),
    ]
    low, high = whole["cases"][0]["interval"]
    assert 0 < low < whole["cases"][0]["change"] == pytest.approx(0.3) and high > 0.3


def test_text_and_markdown_lead_to_the_same_verdict(folder, command):
    add_pair(folder, **{"time_a|<b>": (1, 1.3), "time_b": (1, 1)})
    text = command("check", BASE, HEAD).out
    assert "+30.0%" in text and "Failed: 1 slower, 1 same." in text
    markdown = command("check", BASE, HEAD, "--format", "markdown").out
    assert markdown.startswith("### Benchmarks: failed")
    assert "| time_a\\|&lt;b&gt; | 1.00 s | 1.30 s | +30.0% |" in markdown


def test_only_a_new_failure_fails(folder, check):
    pairs = {"skip": (1, math.nan), "old": (None, None), "gone": (1, "absent"), "fixed": (None, 1)}
    add_pair(folder, **pairs, never=(math.nan, math.nan), kept=(1, 1), held=(1, 1))
    expected = {"skip": "skipped", "old": "still_failing", "gone": "missing", "fixed": "new"}
    assert check() == (0, expected | {"kept": "same", "held": "same"})
    add_pair(folder, broke=(1, None), born_broken=("absent", None))
    assert check() == (1, {"broke": "failing", "born_broken": "failing"})


def test_threshold_and_bench_narrow_what_fails(folder, check):
    add_pair(folder, time_a=(1, 1.3), time_b=(1, 1))
    assert check(BASE, HEAD, "--threshold", "40") == (0, {"time_a": "same", "time_b": "same"})
    assert check(BASE, HEAD, "--threshold", "25")[0] == 1
    assert check(BASE, HEAD, "--bench", "_b") == (0, {"time_b": "same"})


def test_a_falling_rate_is_slower(folder, check):
    folder.describe(track_a={"unit": "fps"}, track_b={"unit": "fps"})
    add_pair(folder, track_a=(60, 40), track_b=(40, 60))
    assert check() == (1, {"track_a": "slower", "track_b": "faster"})


def test_wide_samples_or_none_are_too_noisy_to_pass_or_fail(folder, check):
    for spread in (0.5, None):
        add_pair(folder, spread, time_a=(1, 1.3))
        assert check() == (2, {"time_a": "noisy"})


@pytest.mark.parametrize(
    "sd, outlier, verdict", [(0.005, 1, "slower"), (0.1, 1, "noisy"), (0.005, 1.25, "noisy")]
)
def test_values_with_no_samples_are_judged_by_their_history(folder, check, sd, outlier, verdict):
    values = 1 + np.random.default_rng(0).normal(0, sd, 20)
    values[7] *= outlier
    folder.add_series([*values[:-1], 1.0, 1.2])
    assert check(commit_id(19), commit_id(20)) == (STATUS[verdict], {"time_x": verdict})


def test_later_commits_bear_out_a_jump_that_could_have_been_an_outlier(folder, check):
    values = 1 + np.random.default_rng(0).normal(0, 0.005, 25)
    values[7] *= 1.25
    values[20:] *= 1.2
    folder.add_series(values.tolist())
    assert check(commit_id(19), commit_id(20)) == (1, {"time_x": "slower"})


def test_hundreds_of_cases_raise_no_false_alarm_yet_a_small_slowdown_shows():
    assert [slower_cases(check_stored(seed, 0, 0.03 * seed)) for seed in (0, 1)] == [set(), set()]
    named = slower_cases(check_stored(2, 0.03, 0))
    assert len(named) >= 14 and max(named) < 20


def test_tight_samples_do_not_hide_the_noise_between_processes(folder, check):
    for n, values in enumerate(1 + np.random.default_rng(0).normal(0, 0.05, (2, 300))):
        folder.add(n, {f"time_{i}": row([value], spread=0.001) for i, value in enumerate(values)})
    assert "slower" not in check()[1].values()


def test_a_new_version_is_listed_and_not_judged(folder, check):
    for n in (0, 1):
        folder.add(n, {"time_x": row([1 + n], version=str(n), spread=0.003)})
    assert check() == (2, {"time_x": "incomparable"})


@pytest.mark.parametrize(
    "other, cause", [({"model": "A10"}, "different hardware"), ({"driver": "590"}, "new driver")]
)
def test_different_hardware_is_refused(folder, command, other, cause):
    folder.add_gpu(0, {"S": ([["8"]], [1.0])})
    folder.add_gpu(1, {"S": ([["8"]], [2.0])}, **other)
    result = command("check", BASE, HEAD)
    assert result.status == 2 and cause in result.err


def test_a_dirty_tree_is_named_by_its_label(folder, command):
    folder.add_gpu(0, {"S": ([["8"]], [1.0])})
    folder.add_gpu(1, {"S": ([["8"]], [1.1])}, header={"label": f"{BASE}-dirty"})
    assert command("check", BASE[:6], f"{BASE[:6]}-dirty").status == 1
    assert command("check", BASE[:6], BASE[:6]).status == 0


def test_git_names_work_where_there_is_a_repository(folder, check, tmp_path):
    repo = Repository(tmp_path)
    for n in (0, 1):
        folder.add(n, {"time_x": row([1 + n], spread=0.003)}, commit=repo.commit(str(n)))
    assert check("HEAD~1", "main") == (1, {"time_x": "slower"})


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["aa1", "ff"], "no values for 'ff'"),
        (["aa", "aa2"], "ambiguous"),
        (["aa1", "bb"], "no case in common"),
        (["aa1", "aa2", "--threshold", "-1"], "0 or more"),
        (["aa1", "aa2", "--bench", "("], "no regular expression"),
        (["aa1", "aa2", "--bench", "zzz"], "No case matches"),
        (["aa1", "aa2", "--results", "nowhere"], "nowhere does not exist"),
        (["aa1", "aa2", "--results", ".asv"], "Did you mean"),
    ],
)
def test_what_cannot_be_judged_exits_with_2_and_the_cause(folder, command, arguments, cause):
    for n, commit in enumerate(["aa1", "aa2", "bb"]):
        rows = {f"time_{commit[0]}": row([1.0])}
        folder.add(n, rows, commit=commit.ljust(40, "0"))
    result = command("check", *arguments)
    assert result.status == 2 and cause in result.err


@pytest.mark.parametrize("spread", [0.001, 0.3, None])
def test_every_case_slower_by_a_different_amount_fails(folder, check, spread):
    factors = np.random.default_rng(0).uniform(1.2, 3, 30)
    add_pair(folder, spread, **{f"time_{n}": (1, factor) for n, factor in enumerate(factors)})
    status, words = check()
    assert (status, set(words.values())) == (1, {"slower"})


def test_five_times_slower_fails_if_the_samples_are_apart_however_wide(folder, check):
    for n, value in enumerate([1, 5]):
        cells = row([value], spread=0.6)
        cells[-1] = [3]  # samples
        folder.add(n, {"time_x": cells})
    assert check() == (1, {"time_x": "slower"})


def test_five_times_slower_fails_with_no_samples_too(folder, check):
    add_pair(folder, None, time_x=(1, 5))
    assert check() == (1, {"time_x": "slower"})


def test_memory_that_appears_fails_and_steady_memory_hides_no_blind_check(folder, command, check):
    header = {"version": 1, "backend": "cuda", "model": "H100", "driver": "580", "cupy": "14"}
    for n, (time, size) in enumerate([(1, 0), (1.3, 0), (1.3, 512)]):
        rows = {"time_x": row([time], spread=0.9), "mem_x": row([size]), "mem_y": row([8])}
        folder.add(n, rows, lookback=header)
    assert check(HEAD, commit_id(2)) == (1, {"mem_x": "slower", "mem_y": "same", "time_x": "same"})
    assert check() == (2, {"time_x": "noisy", "mem_x": "same", "mem_y": "same"})
    assert "Only 0 of 1 case could be judged" in command("check", BASE, HEAD).out


def test_wide_samples_do_not_hide_a_step_between_steady_medians(folder, check):
    folder.add_series([1 + n % 3 / 200 for n in range(20)] + [1.3], spread=0.9)
    assert check(commit_id(19), commit_id(20)) == (1, {"time_x": "slower"})


@pytest.mark.parametrize(
    "pairs, status, outcome",
    [
        ({"a": (1, 1.3)}, 2, "Only 0 of 1 case could be judged. Add --run"),
        ({"a": (1, 1.3), "b": (1, 0.8), "c": (1, 1)}, 2, "Only 1 of 3 cases could"),
        ({"a": (None, None), "b": (math.nan, 1)}, 2, "No case has a value at both commits"),
    ],
)
def test_a_check_that_judged_little_says_so(folder, command, pairs, status, outcome):
    add_pair(folder, None, **pairs)
    result = command("check", BASE, HEAD)
    assert result.status == status and outcome in result.out
    assert ("skipped at the base commit" in result.out) == ("No case" in outcome)


def test_time_on_the_device_is_judged_alike_with_and_without_bytes(folder, check):
    for n, time in enumerate([1e-3, 1.03e-3]):
        path = folder.add_gpu(n, {"With": ([["8"]], [time]), "Without": ([["8"]], [time])})
        data = json.loads(path.read_text())
        del data["results"]["Without.track_case_bytes"]
        path.write_text(json.dumps(data))
    assert check() == (1, {"With.track_time": "slower", "Without.track_time": "slower"})
