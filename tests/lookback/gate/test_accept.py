import functools
import json
import math
import tomllib

import pytest

from lookback.gate.allowance import honour_acceptances
from lookback.gate.rerun import compare_by_running
from reports.settings import find_settings
from tests.lookback.gate.simulation import SimulatedMeasurer
from tests.reports.folders import Repository, commit_id, row


@pytest.fixture
def repo(folder, tmp_path):
    return Repository(tmp_path)


@pytest.fixture
def settings(tmp_path):
    return tmp_path / "lookback.toml"


@pytest.mark.parametrize(
    "text",
    [
        "# ours\nthreshold = 2  # why\n",
        "# ours\r\n[[benchmark]]\r\nmatch = 'x'  # why",
        "# ours\naccepted = [{commit = 'abcdef0', why = 'x'}]  # why\n",
        "# ours\n[[accepted]]\ncommit = 'abcdef0'\nwhy = 'x'\n# why\n[[benchmark]]\nmatch = 'x'\n",
    ],
)
def test_accept_adds_to_the_settings_and_keeps_the_rest(repo, command, settings, text):
    commit = repo.commit("Slow")
    settings.write_bytes(text.encode())
    for why in ("first thought", 'It "checks" C:\\µ'):
        assert command("accept", "HEAD", "--bench", r"a\.b", "--why", why).status == 0
    written = settings.read_bytes().decode()
    table, old = tomllib.loads(written), tomllib.loads(text)
    entry = {"commit": commit, "bench": [r"a\.b"], "why": why}
    assert table == old | {"accepted": [*old.get("accepted", []), entry]}
    assert "# ours" in written and "# why" in written
    assert written.count("\r") == written.count("\n") * ("\r" in text)


@pytest.mark.parametrize(
    "arguments, text, cause",
    [
        (["nothing", "--why", "x"], "", "no commit"),
        (["HEAD", "--why", " "], "", "needs a reason"),
        (["HEAD", "--why", "x", "--bench", "("], "", "no regular expression"),
        (["HEAD", "--why", "x"], "threshold =\n", "line 1"),
        (["HEAD", "--why", "x"], "[[accepted]]\ncommit = 'main'\nwhy = 'x'\n", "7 digits"),
        (["HEAD", "--why", "x"], "[[accepted]]\ncommit = 'abcdef0'\n", "needs why"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(repo, command, settings, arguments, text, cause):
    repo.commit("Slow")
    settings.write_text(text)
    result = command("accept", *arguments)
    assert (result.status, settings.read_text()) == (2, text) and cause in result.err


def stored_words(command, base, head):
    result = command("check", base, head, "--format", "json")
    return result.status, {c["benchmark"]: c["verdict"] for c in json.loads(result.out)["cases"]}


def test_a_stored_check_honours_it_for_its_cases_and_its_commit_alone(folder, command):
    for n, (a, b) in enumerate([(1, 1)] * 4 + [(1.2, 1)] * 3 + [(1.5, 1.5)] * 3 + [(1.7, 1.5)] * 3):
        folder.add(n, {"time_a": row([a], spread=0.002), "time_b": row([b], spread=0.002)})
    assert "matches no case" in command("accept", commit_id(7), "--bench", "zz", "--why", "x").err
    command("accept", commit_id(7), "--bench", "time_a", "--why", "Safer")
    words = {
        (base, head): stored_words(command, commit_id(base), commit_id(head))[1]["time_a"]
        for base, head in [(6, 7), (5, 9), (3, 7), (6, 11), (9, 10)]
    }
    assert list(words.values()) == ["accepted", "accepted", "slower", "slower", "slower"]
    assert stored_words(command, commit_id(6), commit_id(7)) == (
        1,
        {"time_a": "accepted", "time_b": "slower"},
    )
    result = command("check", commit_id(6), commit_id(7), "--bench", "time_a")
    assert result.status == 0 and "Safer" in result.out


@pytest.mark.parametrize("squash", [False, True])
def test_a_pull_request_accepts_its_own_slowdown(folder, repo, command, settings, squash):
    base = repo.commit("Start")
    repo.git("switch", "--quiet", "--create", "request")
    repo.commit("Slow", {"code": "slow"})
    command("accept", "HEAD", "--why", "Safer")
    head = repo.commit("Accept", {settings.name: settings.read_text()})
    if squash:
        repo.git("switch", "--quiet", "main")
        repo.git("merge", "--squash", "request")
        head = repo.commit("All in one")
    later = repo.commit("Slower still")
    for n, commit in enumerate([base, head, later]):
        folder.add(n, {"time_x": row([1 + n], spread=0.002)}, commit=commit)
    assert stored_words(command, base, head) == (0, {"time_x": "accepted"})
    assert (
        stored_words(command, base, later)
        == stored_words(command, head, later)
        == (1, {"time_x": "slower"})
    )


@pytest.mark.parametrize(
    "times, word",
    [
        ([1, 1, 1.2, 1.2], "accepted"),
        ([1, 1, 1.2, 1.25], "slower"),
        ([1, 1.05, 1.2, 1.2], "slower"),
    ],
)
def test_a_check_that_measures_allows_only_what_the_commit_cost(
    repo, command, tmp_path, times, word
):
    commits = [repo.commit(str(n)) for n in range(4)]
    command("accept", commits[2], "--why", "Safer")
    measurer = SimulatedMeasurer(lambda commit, n: times[commits.index(commit)], [0.001])
    verdicts = compare_by_running(measurer, commits[0], commits[3])
    accepted = find_settings(tmp_path).accepted
    [verdict] = honour_acceptances(measurer, verdicts, accepted, tmp_path, commits[0], commits[3])
    assert verdict.word == word and "Safer" in verdict.note


@pytest.mark.parametrize(
    "how, stored, measured",
    [
        ("squashed", "accepted", "accepted"),
        ("squashed and forgotten", "accepted", "accepted"),
        ("squashed with harmless work", "slower", "accepted"),
        ("squashed with worse", "slower", "slower"),
        ("amended", "slower", "slower"),
        ("another branch", "slower", "slower"),
        ("unknown", "slower", "slower"),
    ],
)
def test_an_acceptance_outside_the_history_covers_only_its_own_change(
    folder, repo, command, settings, tmp_path, how, stored, measured
):
    base = repo.commit("Start", {"cost": "1\n"})
    repo.git("switch", "--quiet", "--create", "request")
    named = repo.commit("Slow", {"cost": "2\n"})
    command("accept", "HEAD", "--why", "Safer")
    text = settings.read_text()
    repo.git("switch", "--quiet", "main")
    files = {
        "squashed with harmless work": {"cost": "2\n", "other": "1\n"},
        "squashed with worse": {"cost": "2\n", "other": "10\n"},
        "amended": {"cost": "20\n"},
        "another branch": {"other": "2\n"},
    }.get(how, {"cost": "2\n", "README.md": "Safer"})
    if how == "squashed and forgotten":
        text = text.replace(named, "f" * 40)
    elif how == "unknown":
        text = '[[accepted]]\ncommit = "deadbeef"\nwhy = "Long ago"'
    head = repo.commit("Land it", files | {settings.name: text})

    def cost(commit, n=0):
        names = {"cost", "other"} & {*repo.git("ls-tree", "--name-only", commit).split()}
        return math.prod(int(repo.git("show", f"{commit}:{name}")) for name in names)

    for number, commit in enumerate([base, head]):
        folder.add(number, {"time_x": row([cost(commit)], spread=0.002)}, commit=commit)
    assert stored_words(command, base, head)[1] == {"time_x": stored}
    measurer = SimulatedMeasurer(functools.cache(cost), [0.001])
    verdicts, accepted = compare_by_running(measurer, base, head), find_settings(tmp_path).accepted
    [verdict] = honour_acceptances(measurer, verdicts, accepted, tmp_path, base, head)
    assert verdict.word == measured
