"""Two results side by side, on a commit's page and on their own, in Chromium."""

from lookback_bench.harness.record.flags import Flag
from reports.report import make_report
from tests.reports.dashboard.story import H100, L4, short
from tests.reports.folders import commit_id


def test_any_two_commits_are_compared_against_the_noise_with_their_kernels(reader):
    reader.open("compare", {"a": commit_id(2), "b": short(22), "b.machine": H100})
    changes = reader.column("Change")
    assert changes[:4] == ["+150% slower", "+30.0% slower", "+20.0% slower", "+20.0% slower"]
    assert set(changes[4:]) == {"+0.0%"} and len(changes) == 10
    assert all(noise.startswith("±") for noise in reader.column("Noise"))
    reader.press("Worse")
    reader.press("1", within="td")
    assert reader.texts(".detail tbody tr") == ["scan<256> 98.0 µs 118 µs +20.4% 1 64 → 96"]
    reader.press("Swap")
    reader.press("Better")
    assert reader.column("Change")[0] == "-60.0% faster"


def test_another_card_widens_the_noise(reader):
    def noise(second):
        reader.open("compare", {"a": short(22), "b": short(second), "b.machine": H100, "q": "sum"})
        return float(reader.column("Noise")[0].strip("±%"))

    assert noise(23) < 1 < noise(24)


def test_two_machines_are_compared_at_the_newest_commit_that_both_measured(reader):
    reader.open("compare")
    reader.choose("b.machine", "L4")
    assert [text[:8] for text in reader.texts("fieldset .hash")] == [short(28), short(28)]
    assert reader.column("Change")[:2] == ["+284% slower", "not run"]


def test_what_cannot_be_compared_is_said_and_not_guessed(reader):
    reader.open("compare", {"a": short(6), "b": short(8), "b.machine": L4})
    assert reader.column("Change") == ["new driver"]
    reader.open("compare", {"a": "feedface", "b": short(9), "b.machine": L4})
    assert reader.texts(".notice") == [
        "“feedface” names no single commit of this report.",
        f"L4 did not measure {short(9)}.",
    ]
    assert reader.page.locator("table").count() == 0


def test_a_commit_page_shows_throughput_and_the_change_from_its_parent(reader):
    reader.open(commit_id(10)[:12], {"q": "scan INT32"})
    assert reader.texts(".card h3 .change") == ["+20.0% slower"]
    headings = "Case", "Before", "After", "Change", "Items/s", "Of copy", "Vs best peer"
    assert [reader.column(heading)[0] for heading in headings] == [
        "Scan.track_time dtype=int32, size=2²⁴",
        *("100 µs", "120 µs", "+20.0% slower", "140 G", "37.3%", "1.25× cub"),
    ]
    assert reader.column("GB/s")[1] == "1.64"


def test_a_row_s_colour_agrees_with_the_change_beside_it(reader):
    """Both are rises of a number and falls of one, for the better and for the worse."""
    seen = set()
    for machine in (H100, "runner-7 · py3.11"):
        for a, b in ((6, 22), (22, 6)):
            reader.open("compare", {"a": short(a), "b": short(b), "b.machine": machine})
            marks = reader.page.eval_on_selector_all("tbody tr", "rs => rs.map(r => r.className)")
            for mark, change in zip(marks, reader.column("Change"), strict=True):
                seen.add((mark, change[0], change.partition(" ")[2]))
    assert seen == {
        ("is-worse", "+", "slower"),
        ("is-better", "-", "faster"),
        ("is-worse", "-", "worse"),
        ("is-better", "+", "better"),
        ("is-same", "+", ""),
    }


def test_calls_that_stop_doing_the_work_are_not_praised(reader, folder, tmp_path):
    for n in range(8):
        time, flags = (1e-3, 0) if n < 4 else (1e-5, int(Flag.STALE))
        folder.add_gpu(n, {"S": ([["8"]], [time])}, flags=flags)
    index = make_report(folder.path, tmp_path / "out")
    reader.open("compare", {"a": commit_id(3), "b": commit_id(4)}, index=index)
    assert reader.column("Change") == ["check fails after timing"]
    reader.open(settings={"list": "faster"}, index=index)
    assert reader.texts("h1.unsure") == ["No case could be judged"]
    doubt = "the check fails after the timed calls of S.track_time"
    assert doubt in reader.texts(".card")[0] and doubt in index.with_name("summary.md").read_text()
