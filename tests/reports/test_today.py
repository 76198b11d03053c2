"""The overview and summary.md are about today."""

import pytest

from lookback_bench.harness.record.flags import Flag
from tests.reports.folders import commit_id, row
from tests.reports.reported import Report, held


def add(folder, **series):
    for n, values in enumerate(zip(*series.values(), strict=True)):
        folder.add(n, {name: row([value]) for name, value in zip(series, values, strict=True)})


def verdict(report):
    return [sentence for _, sentence in report.standing.verdict]


def test_open_regressions_are_ranked_by_what_is_left(folder):
    add(folder, time_ebbed=held(1, 16, 16, 2.1), time_grew=held(1, 1, 2, 5))
    report = Report(folder.path)
    heads = [line for line in report.summary.splitlines() if line.startswith("**")]
    assert report.names("open") == ["time_grew", "time_grew", "time_ebbed"]
    assert heads[0].startswith("**+400% now (+100% at first)**")
    assert heads[2].startswith("**+110% now (+1,500% at first)**")


def test_a_small_step_does_not_answer_for_a_later_large_one(folder):
    add(folder, time_x=held(1, 1.05, 10))
    entries = Report(folder.path).entries["open"]
    assert [(entry.until, round(entry.lead.left, 2)) for entry in entries] == [
        (10, 8.52),
        (5, 0.05),
    ]


def test_a_guess_or_the_end_of_a_short_dip_does_not_outrank_a_time(folder):
    dip = [5] * 8 + [1] * 4 + [5] * 8
    add(folder, track_guess=held(1, 9, 9, 9), time_dip=dip, time_x=held(1, 1, 1, 1.1))
    report = Report(folder.path)
    assert report.names("open") == ["time_x", "time_dip", "track_guess"]
    assert report.summary.count("only ends a short dip, before which the case stood at 5.00 s") == 1


def test_a_step_that_takes_back_part_of_a_gain_ends_no_dip(folder):
    add(folder, time_x=[5] * 8 + [1] * 4 + [3] * 8)
    assert [entry.lead.dip for entry in Report(folder.path).entries["open"]] == [None]


@pytest.mark.parametrize("flag", [Flag.STALE, Flag.IMPOSSIBLE])
@pytest.mark.parametrize(
    ("doubted", "fails"),
    [("....xx", True), ("xxxxxx", False), (".x..xx", False), ("..xx..", False)],
)
def test_a_case_fails_from_when_it_first_seems_not_to_do_the_work(folder, flag, doubted, fails):
    for n, mark in enumerate(doubted):
        flags = [int(flag) * (mark == "x"), 0, 0, 0]
        folder.add_gpu(n, {"S": ([[*"1234"]], [1e-3] * 4)}, flags=flags)
    report = Report(folder.path)
    assert report.standing.tone == ("bad" if fails else "good")
    assert (verdict(report)[0] == f"1 of 4 cases fails since {commit_id(4)[:8]}") == fails
    assert report.said_of(4).endswith("1 case began to fail here.") == fails


def test_failures_come_first_and_say_since_when(folder):
    add(
        folder,
        time_broke=held(1, 2, None),
        time_too=held(1, 1, None),
        time_never=held(None, None, None),
        time_jumps=[1] * 14 + [3],
        time_slow=held(1, 1, 2),
    )
    report, since = Report(folder.path), commit_id(10)[:8]
    assert verdict(report) == [
        f"3 of 5 cases fail, 2 of them since {since}",
        "The newest commit may be slower",
        "1 regression is open",
    ]
    assert report.summary.splitlines()[2].startswith(". ".join(verdict(report)))
    assert f"| time_broke | {since} |" in report.summary
    assert "| time_never | never passed |" in report.summary
    [silent] = report.entries["retired"]
    assert (report.names("retired"), silent.lead.now) == (["time_broke"], None)
    assert report.said_of(10).endswith("; 2 cases began to fail here.")


def test_a_confirmed_jump_at_the_newest_commit_leads_the_verdict(folder):
    folder.add_series([1] * 6 + [2], spread=0.002)
    assert verdict(Report(folder.path))[0] == "The newest commit is worse in 1 case"


def test_a_drift_is_recent_only_if_it_began_lately(folder):
    add(folder, time_drift=[1 + n / 200 for n in range(60)], time_step=[1] * 56 + [2] * 4)
    standing = Report(folder.path).standing
    assert (standing.open, standing.recent) == (2, 1)


def test_a_machine_that_is_years_behind_has_retired_however_few_commits_came(folder):
    for n in range(5):
        folder.add(n, {f"time_{k}": row([None if k else 1.0]) for k in range(9)}, machine="laptop")
    for n in range(1000, 1004):
        for machine in ("a", "b"):
            folder.add(n, {f"time_{k}": row([1.0]) for k in range(3)}, machine=machine)
    report = Report(folder.path)
    assert (report.standing.judged, report.standing.cases, report.standing.machines) == (3, 3, 2)
    assert verdict(report) == ["No regression is open"] and "Failing" not in report.summary


def test_a_partly_accepted_regression_is_in_both_lists(folder, command):
    add(folder, time_a=held(1, 2), time_b=held(1, 3))
    assert command("accept", commit_id(5), "--bench", "_b", "--why", "Wanted").status == 0
    report = Report(folder.path)
    assert (report.names("open"), report.names("accepted")) == (["time_a"], ["time_b"])
    assert "Other cases are still open." in report.summary
