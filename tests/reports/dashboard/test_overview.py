"""The first page, in Chromium."""

import shlex

from reports.dashboard import gallery
from reports.report import make_report
from tests.reports.dashboard import story
from tests.reports.dashboard.story import HOSTILE, short
from tests.reports.folders import H200_RESULTS, commit_id, row
from tests.reports.reported import Report, held

HEADLINES = ".entry h3 .change"


def test_the_first_screen_says_where_we_stand_and_shows_the_worst_regression(reader):
    reader.open()
    assert reader.texts("h1 a") == [
        f"1 of 12 cases fails since {short(28)}",
        "The newest commit may be slower",
        "3 regressions are open",
    ]
    facts = dict(zip(reader.texts(".facts dt"), reader.texts(".facts dd"), strict=True))
    assert facts["Newest"].startswith(f"{short(29)} Change 29")
    assert facts["Judged"].startswith("10 of 12 cases")
    assert facts["Peers"] == "Level or ahead in 8 of 9 cases, behind in 1"
    for plot in (".trend .frame", ".entry .frame"):
        box = reader.page.locator(plot).first.locator("canvas").first.bounding_box()
        assert box["height"] > 100 and box["y"] + box["height"] <= 720
    assert "100% of the newest · H100" in reader.read_plot("End")

    # As text these would sort otherwise, and the largest of all was fixed.
    assert reader.texts(HEADLINES) == ["+150% slower", "-40.0% worse", "+20.0% slower"]
    assert "H100 · seen on 2 machines" in reader.texts(".entry header")[0]
    assert reader.page.locator(".entry .frame").count() == 3
    reader.choose("order", "newest")
    assert reader.texts(".entry .cause")[0].startswith(short(story.SORT_SLOWS))


def test_an_entry_names_its_commit_and_kernel_or_else_its_suspects(reader):
    reader.open()
    _, rate, scan = reader.page.locator(".entry").all()
    assert scan.locator(".cause").inner_text().startswith(f"{short(10)} {HOSTILE}")
    link = scan.get_by_text("View the commit").get_attribute("href")
    assert link == f"https://example.com/commit/{commit_id(10)}"
    reader.search("int32")
    assert reader.texts(".why li")[0] == (
        "scan<256> 98.0 → 118 µs, new machine code of the same 400 instructions, "
        f"registers 64 → 96, other template arguments at {HOSTILE}.py:8"
    )
    reader.search("")
    assert rate.locator(".cause").inner_text().startswith(f"One of 2 commits after {short(16)}")
    assert rate.locator(".command").all_text_contents() == [
        f"lookback bisect {short(16)} {short(18)} --bench track_rate",
        f"lookback accept {short(18)} --bench '^track_rate$' --why REASON",
    ]


def test_the_other_lists_and_each_machine_are_a_click_away(reader):
    reader.open()
    for name, headline, words in [
        ("Fixed", "+900% slower", f"Fixed at {short(story.SUM_FIXED)} Change 12"),
        ("Accepted", "+30.0% slower", "Accepted: Rounds <b>correctly</b>"),
        ("Unconfirmed", "+50.0% slower", "Tip.track_time"),
        ("Retired", "+500% slower", "V100"),
    ]:
        reader.press(name)
        assert reader.texts(HEADLINES) == [headline] and words in reader.texts(".entry")[0]
    reader.press("Failing")
    assert reader.column("Failing since") == [short(28)]

    reader.press("Open")
    reader.choose("machine", "GB10")
    assert reader.texts("h1") == ["1 regression is open"]
    assert reader.texts(HEADLINES) == ["-40.0% worse"]
    reader.open(settings={"machine": story.V100})
    assert reader.texts("h1") == ["This machine has retired"]
    assert reader.texts(HEADLINES) == ["+500% slower"]
    reader.open("machines")
    machines = dict(zip(reader.column("Stored as"), reader.column("Machine"), strict=True))
    assert (machines["runner-7"], machines["cuda: NVIDIA V100"]) == ("GB10", "V100 retired")
    # Three of the H100's cases are slower, in two regressions.
    assert dict(zip(reader.column("Machine"), reader.column("Open"), strict=True))["H100"] == "2"


def test_a_regression_is_headed_by_what_is_left_and_its_command_accepts_it(
    reader, folder, tmp_path, command
):
    for n, values in enumerate(zip(held(1, 9, 2.5), held(1, 1, 3), strict=True)):
        folder.add(n, {"time_a (x)": row([values[0]]), "time_b": row([values[1]])})
    reader.open(index=make_report(folder.path, tmp_path / "out"))
    assert reader.texts(".entry h3") == [
        "+200% slower time_b",
        "+150% slower now, +800% at first time_a (x)",
    ]
    words = shlex.split(reader.page.locator(".command").last.text_content())
    assert command(*words[1:]).status == 0
    assert Report(folder.path).fates == [(5, "accepted", None), (10, "open", None)]


def test_one_commit_is_too_little_history_and_not_a_clean_bill(reader, folder, tmp_path):
    folder.add_series([1.0])
    reader.open(index=make_report(folder.path, tmp_path / "out"))
    assert reader.texts("h1") == ["There is too little history to judge"]


def test_a_jump_at_the_newest_commit_is_not_green_while_unconfirmed(reader, folder, tmp_path):
    folder.add_series([1.0] * 9 + [3.0])
    reader.open(index=make_report(folder.path, tmp_path / "out"))
    assert reader.texts("h1.unsure") == ["The newest commit may be slower"]
    assert "+200%" in reader.texts(".entry")[0]


def test_a_drift_and_a_faint_step_are_told_without_blaming_a_commit(reader, folder, tmp_path):
    for n in range(100):
        jitter = 0.02 * (-1) ** n
        faint = 0 if n < 40 else 0.015 if n < 60 else 0.03
        folder.add(n, {"time_drift": row([1 + n / 500]), "time_faint": row([1 + jitter + faint])})
    reader.open(index=make_report(folder.path, tmp_path / "out"))
    drift, faint = reader.texts(".cause")
    assert drift.startswith("A slow drift from") and faint.startswith("A step somewhere from")


def test_a_named_commit_says_if_others_went_unmeasured(reader, folder, tmp_path):
    for n, time in enumerate(time for time in (1, 8, 16, 4, 3) for _ in range(3)):
        parent = commit_id(100 + n if n in (3, 9) else n - 1)
        folder.add_gpu(n, {"S": ([["8"]], [time])}, header={"parents": [parent]})
    index = make_report(folder.path, tmp_path / "out")
    told = {}
    for name in ("", "fixed", "faster"):
        reader.open(settings={"list": name}, index=index)
        for entry in reader.page.locator(".entry").all():
            text = entry.text_content()
            facts = "an earlier one may be the cause" in text, "lookback bisect" in text
            told[entry.locator(".cause a").inner_text()] = facts
    neither = False, False
    assert told == {
        short(3): (True, True),
        short(6): neither,
        short(9): (True, False),
        short(12): neither,
    }


def test_a_real_regression_is_shown_with_its_kernel(reader, tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "ALLOWANCES", {"sweep": 0, "heat": 0})
    reader.open(index=make_report(H200_RESULTS, tmp_path))
    assert reader.texts("h1.unsure") == ["No regression is open in the 24 cases judged"]
    [entry] = [text for text in reader.texts(".entry") if "ddb28f84 Tune the kernels" in text]
    assert "slower segmented_sort.SegmentedSort.track_time mean_length=2048, size=2²⁴" in entry
    assert "lookback_sort_local 349 → 389 µs" in entry and "Peers" in reader.texts(".facts dt")
