"""The list of commits and a commit's own page, in Chromium."""

from reports.dashboard import commit_pages, gallery
from reports.report import make_report
from tests.reports.dashboard import story
from tests.reports.dashboard.story import L4, short
from tests.reports.folders import commit_id, row


def test_a_commit_s_page_and_its_row_say_what_it_caused_or_may_have(reader):
    for commit, sentence, entries in [
        (story.SCAN_SLOWS, "caused a regression in 2 cases.", ["+20.0% slower"]),
        (story.RATE_FALLS, "may have caused a regression in 1 case.", ["-40.0% worse"]),
        (22, "slowed nothing in the 11 cases judged.", []),
    ]:
        reader.open(commit_id(commit)[:12])
        assert reader.texts(".blame") == [f"This commit {sentence}"]
        assert reader.texts(".entry h3 .change") == entries
    reader.open("commits")
    rows = zip(*map(reader.column, ("Commit", "Worse", "Perhaps worse")), strict=True)
    counts = {commit[:8]: rest for commit, *rest in rows}
    # The runner first measured the fall at 18, and two machines saw the sort slow at 20.
    assert [counts[short(n)] for n in (17, 18, 20)] == [["", "1"], ["", "1"], ["1", ""]]


def test_older_and_newer_keep_the_machine(reader):
    reader.open(commit_id(10)[:12], {"machine": L4})
    assert reader.texts("#neighbours a") == [short(8), short(12)]
    reader.follow(reader.page.locator("#neighbours a").last)
    assert reader.page.get_by_label("Machine", exact=True).input_value() == L4


def test_each_commit_has_its_throughput_or_says_why_not(reader, folder, tmp_path, monkeypatch):
    # The newest commit takes ten pictures, which leaves two for each of two more.
    monkeypatch.setattr(gallery, "ALLOWANCES", {"sweep": 14, "heat": 0})
    monkeypatch.setattr(commit_pages, "_MOST_PLOTTED", 4)
    for n in range(6):
        sizes = [["8", "16"]] if n else [["8"]]
        folder.add_gpu(n, {name: (sizes, [1.0] * len(sizes[0])) for name in ("Scan", "Sum")})
    index = make_report(folder.path, tmp_path / "out")
    for n, reason in enumerate(["no sweep to draw", "only for the newest", "only so many"]):
        reader.open(commit_id(n)[:12], index=index)
        assert reason in reader.texts("#plots")[0]
    reader.open(commit_id(3)[:12], index=index)
    assert reader.texts("#plots figcaption") == ["Throughput against parameter 1"] * 2
    reader.search("sum")
    assert reader.texts("#plots h3:visible") == ["Sum.track_time"]


def test_a_benchmark_s_sweep_is_of_the_newest_commit_that_has_values(reader, folder, tmp_path):
    for n, values in enumerate([[1, 2], [1, 2], [None, None]]):
        folder.add(n, {"time_x": row(values, [["1", "2"]])})
    reader.open("time-x", index=make_report(folder.path, tmp_path / "out"))
    assert reader.texts("#plots h2") == [f"The sweep at {short(1)}"]
