import numpy as np
import pytest

from reports.analysis.ancestry import commit_url
from reports.analysis.entries import group_changes
from reports.analysis.findings import analyse
from reports.analysis.history import open_history
from reports.settings import find_settings
from tests.reports.folders import EPOCH, Repository, commit_id, row


def read(folder):
    history = open_history(folder.path, find_settings(folder.path))
    return history, analyse(history)


def changes(folder):
    return [(c.shape, c.kind, c.commit) for c in read(folder)[1].changes]


def steady(length, level=1.0, seed=0):
    return (level * (1 + np.random.default_rng(seed).normal(0, 0.003, length))).tolist()


def test_order_subjects_and_links_come_from_git_where_it_is_at_hand(folder, tmp_path):
    repo = Repository(tmp_path)
    repo.git("remote", "add", "origin", "git@example.com:team/project.git")
    hashes = [repo.commit(f"Change {n}") for n in range(4)]
    for days, commit in zip([9, 3, 1], [hashes[0], hashes[1], hashes[3]], strict=True):
        folder.add(days, {"time_x": row([1.0])}, commit=commit)
    commits = read(folder)[0].commits
    assert [c.subject for c in commits] == ["Change 0", "Change 1", "Change 3"]
    assert commits[2].previous == hashes[1]
    assert commits[2].url == f"https://example.com/team/project/commit/{hashes[3]}"


def test_without_git_dates_decide_unless_a_file_names_its_parent(folder):
    for number in (3, 1, 2):
        folder.add_gpu(number, {"S": ([["8"]], [1.0])})
    folder.add_gpu(0, {"S": ([["8"]], [1.0])}, header={"parents": [commit_id(2)]})
    assert [c.id for c in read(folder)[0].commits] == [commit_id(n) for n in (1, 2, 0, 3)]


def test_a_branch_that_was_never_merged_is_no_step_in_the_history(folder, tmp_path):
    repo = Repository(tmp_path)
    main = [repo.commit(f"main {n}") for n in range(4)]
    repo.git("switch", "--quiet", "--create", "side")
    side = [repo.commit(f"side {n}") for n in range(4)]
    repo.git("switch", "--quiet", "main")
    main += [repo.commit(f"main {n}") for n in range(4, 8)]
    for commit in main + side:
        folder.add(0, {"time_x": row([2.0 if commit in side else 1.0])}, commit=commit)
    history, findings = read(folder)
    assert findings.changes == []
    assert {c.id for c in history.commits if c.off_branch} == set(side)


@pytest.mark.parametrize("fresh_clone", [False, True])
def test_commits_that_a_force_push_removed_are_not_blamed(folder, tmp_path, fresh_clone):
    repo = Repository(tmp_path / "repo")
    kept = [repo.commit(f"main {n}") for n in range(4)]
    gone = [repo.commit(f"slow {n}") for n in range(3)]
    repo.git("reset", "--quiet", "--hard", kept[-1])
    repo.commit("rewritten, and not yet measured")
    for n, commit in enumerate(kept + gone):
        folder.add(n, {"time_x": row([2.0 if commit in gone else 1.0])}, commit=commit)
    if fresh_clone:
        repo.git("clone", "--quiet", repo.path.as_uri(), tmp_path / "clone")
    where = tmp_path / "clone" if fresh_clone else repo.path
    history = open_history(folder.path, find_settings(folder.path), where)
    assert [commit.id for commit in history.commits if commit.in_history] == kept
    assert analyse(history).changes == []


def test_commits_from_before_a_shallow_clone_or_after_its_fetch_stay(folder, tmp_path):
    repo = Repository(tmp_path / "repo")
    hashes = [repo.commit(f"main {n}") for n in range(4)]
    repo.git("clone", "--quiet", "--depth=2", repo.path.as_uri(), tmp_path / "clone")
    for n, commit in enumerate(hashes):
        folder.add(n, {"time_x": row([1.0])}, commit=commit)
    folder.add(30_000, {"time_x": row([1.0])})
    history = open_history(folder.path, find_settings(folder.path), tmp_path / "clone")
    assert history.ancestry.head == hashes[-1] and history.in_history.tolist() == [True] * 5


@pytest.mark.parametrize(
    "remote, expected",
    [
        ("https://user:secret@example.com/a/b.git", "https://example.com/a/b/commit/"),
        ("ssh://git@example.com:22/a/b/c", "https://example.com/a/b/c/commit/"),
        ("/home/me/project", None),
        ("javascript:alert(1)", None),
    ],
)
def test_links_are_https_and_hold_no_credentials(remote, expected):
    assert commit_url(remote) == expected


def test_a_new_parameter_value_keeps_the_history_of_the_others(folder):
    for n, value in enumerate(steady(10) + steady(10, 1.2)):
        folder.add(
            n, {"time_x": row([value], [["8"]]) if n < 10 else row([5.0, value], [["4", "8"]])}
        )
    [change] = read(folder)[1].changes
    assert (change.commit, change.size) == (10, pytest.approx(0.2, abs=0.01))


def test_a_new_version_is_a_break_and_no_regression(folder):
    for n, value in enumerate(steady(10) + steady(10, 2)):
        folder.add(n, {"time_x": row([value], version=str(n // 10))})
    findings = read(folder)[1]
    assert findings.changes == []
    assert [(b.commit, b.reason) for b in findings.breaks] == [(10, "new benchmark version")]


def test_runners_share_a_history_but_models_and_drivers_do_not(folder):
    for n, value in enumerate(steady(6) + steady(6, 2) + steady(6, 3)):
        model, driver = "H100" if n < 12 else "A10", "570" if n < 6 else "580"
        folder.add_gpu(n, {"S": ([["8"]], [value])}, model, driver, machine=f"runner-{n}")
    history, findings = read(folder)
    assert [track.machine for track in history.tracks] == ["cuda: A10", "cuda: H100"]
    assert findings.changes == []
    assert [(b.commit, b.reason) for b in findings.breaks] == [(6, "new driver (570 to 580)")]


def test_a_dirty_tree_stays_out_of_detection(folder):
    for n, value in enumerate(steady(8)):
        folder.add_gpu(n, {"S": ([["8"]], [value])})
    header = {"label": f"{commit_id(7)}-dirty", "parents": [commit_id(7)]}
    folder.add_gpu(8, {"S": ([["8"]], [3.0])}, header=header)
    history, findings = read(folder)
    assert history.commits[-1].id == header["label"]
    assert findings.changes == []


@pytest.mark.parametrize(
    "unit, kind",
    [
        ("fps", "improvement"),
        ("items/s", "improvement"),
        ("s/item", "regression"),
        ("ms", "regression"),
    ],
)
def test_rates_are_better_when_higher(folder, unit, kind):
    folder.describe(track_x={"unit": unit})
    folder.add_series(steady(8) + steady(8, 1.5), "track_x")
    assert changes(folder) == [("step", kind, 8)]


def test_users_set_direction_and_threshold_per_benchmark(folder, tmp_path):
    for n, value in enumerate(steady(8) + steady(8, 1.1)):
        folder.add(n, {name: row([value]) for name in ("track_score", "time_loose", "time_plain")})
    (tmp_path / "lookback.toml").write_text(
        '[[benchmark]]\nmatch = "score"\nbetter = "higher"\n'
        '[[benchmark]]\nmatch = "loose"\nthreshold = 20\n'
    )
    history, findings = read(folder)
    found = {history.cases[c.series.case].benchmark: c.kind for c in findings.changes}
    assert found == {"track_score": "improvement", "time_plain": "regression"}


@pytest.mark.parametrize(
    "text, cause",
    [
        ("treshold = 5", "unknown key 'treshold'"),
        ('threshold = "5%"', "number of percent"),
        ("version = 2", "this Lookback reads 1"),
        ('[benchmark]\nmatch = "x"', "double brackets"),
        ('[[benchmark]]\nmatch = "("', "no regular expression"),
        ('[[benchmark]]\nmatch = "x"\nbetter = "up"', '"higher" or "lower"'),
        ('commit_url = "javascript:x"', "must start with https"),
        ("threshold =", "line 1"),
        pytest.param(f"threshold = {'[' * 5000}{']' * 5000}", "nested too deeply", id="deep"),
    ],
)
def test_a_mistake_in_the_settings_is_named(folder, command, text, cause):
    folder.add_series([1.0])
    (folder.path / "lookback.toml").write_text(text + "\n")
    result = command("report")
    assert result.status == 2
    assert "lookback.toml" in result.err and cause in result.err


def test_a_rise_from_zero_is_a_regression_with_exact_levels(folder):
    folder.add_series([0] * 4 + [4096] * 4, "mem_x")
    [change] = read(folder)[1].changes
    assert (change.kind, change.commit, change.before, change.after) == ("regression", 4, 0, 4096)


def test_a_jump_in_the_newest_commit_alone_is_unconfirmed(folder):
    folder.add_series(steady(20) + [1.3])
    assert changes(folder) == [("unconfirmed", "regression", 20)]


@pytest.mark.parametrize("again, shape", [(1.31, "step"), (1.0, "unconfirmed")])
def test_a_rerun_confirms_it_if_it_agrees(folder, again, shape):
    folder.add_series(steady(20) + [1.3])
    folder.add(20, {"time_x": row([again], started=EPOCH + 1)}, name="box/again.json")
    assert changes(folder) == [(shape, "regression", 20)]


def test_samples_confirm_it_unless_they_have_misled_before(folder):
    values = steady(20) + [1.3]
    folder.add_series(values, spread=0.003)
    assert changes(folder) == [("step", "regression", 20)]
    folder.add(5, {"time_x": row([1.25], spread=0.003)})
    assert changes(folder) == [("unconfirmed", "regression", 20)]


def test_samples_from_a_throttled_gpu_confirm_nothing(folder):
    for n, value in enumerate(steady(8) + [1.3]):
        folder.add_gpu(n, {"S": ([["8"]], [value])}, flags=int(n == 8))
    assert changes(folder) == [("unconfirmed", "regression", 8)]


@pytest.mark.parametrize("values, at", [([1, 1.2], 1), ([1, 1.2, 1.2], 1), ([1, 1, 1.2], 2)])
def test_two_or_three_commits_with_samples_are_enough(folder, values, at):
    folder.add_series(values, spread=0.003)
    assert changes(folder) == [("step", "regression", at)]


def test_one_commit_that_faintly_moves_forty_cases_is_one_entry(folder):
    values = 1 + np.random.default_rng(0).normal(0, 0.02, (40, 40))
    values[20:] *= 1.05
    for n, sweep in enumerate(values.tolist()):
        folder.add(n, {"time_x": row(sweep, [map(str, range(40))])})
    [entry] = group_changes(*read(folder))["open"]
    assert entry.lead.commit == 20
    assert len(entry.changes) >= 36


def test_a_regression_that_was_mended_no_longer_stands(folder):
    folder.add_series(steady(8) + steady(8, 1.5) + steady(8))
    entries = group_changes(*read(folder))
    assert (len(entries["open"]), len(entries["fixed"]), len(entries["faster"])) == (0, 1, 1)


def test_stock_asv_in_a_moved_checkout_shares_the_history_of_lookback_run(folder):
    for n, env in enumerate(
        ["existing-py_a_bin_python", "existing-py3.12", "existing-py_b_python"]
    ):
        folder.add_gpu(n, {"S": ([["8"]], [1.0])}, env=env)
    assert [track.env for track in read(folder)[0].tracks] == ["existing-py3.12"]


@pytest.mark.parametrize("copy, found", [(3e12, 1), (2.5e12, 0)])
def test_a_run_on_a_slower_board_is_no_regression(folder, copy, found):
    folder.add_gpu(0, {"S": ([["8"]], [1.0])})
    folder.add_gpu(1, {"S": ([["8"]], [1.2])}, copy=copy)
    assert len(changes(folder)) == found
