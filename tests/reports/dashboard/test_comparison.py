"""Two results side by side, on a commit's page and on their own, in Chromium."""

import io

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from lookback_bench.harness.record.flags import Flag
from reports.report import make_report
from tests.reports.dashboard.story import H100, HOSTILE, L4, short
from tests.reports.folders import commit_id, row


def test_any_two_commits_are_compared_against_the_noise_with_their_kernels(reader):
    reader.open("compare", {"a": commit_id(2), "b": short(22), "b.machine": H100})
    changes = reader.column("Change")
    assert changes[:4] == ["+150% slower", "+30.0% slower", "+20.0% slower", "+20.0% slower"]
    assert set(changes[4:]) == {"+0.0%"} and len(changes) == 10
    assert all(noise.startswith("±") for noise in reader.column("Noise"))
    reader.press("Worse")
    reader.press("1", within="td")
    assert reader.texts(".detail tbody tr") == [
        f"scan<256> {HOSTILE}.py:8 98.0 µs 118 µs +20.4% new 1 64 → 96 400"
    ]
    reader.press("Swap")
    reader.press("Better")
    assert reader.column("Change")[0] == "-60.0% faster"


def test_another_card_widens_the_noise(reader):
    def noise(second):
        reader.open("compare", {"a": short(22), "b": short(second), "b.machine": H100, "q": "sum"})
        return float(reader.column("Noise")[0].strip("±%"))

    assert noise(23) < 1 < noise(24)


def test_two_machines_are_compared_at_the_newest_commit_that_both_measured(reader):
    reader.open("compare", {"a.machine": H100, "b.machine": L4})
    assert [text[:8] for text in reader.texts("fieldset .hash")] == [short(28), short(28)]
    assert reader.column("Change")[:2] == ["+284% slower", "not run"]


def test_a_link_holds_its_commits_and_another_machine_keeps_them(reader):
    reader.open("compare")
    assert f"a={short(28)}&b={short(29)}" in reader.page.url
    reader.page.get_by_label("Hash").first.fill(commit_id(10).upper())
    reader.page.keyboard.press("Enter")
    reader.settle()
    reader.choose("a.machine", "L4")
    assert reader.texts("fieldset .hash") == [short(10), short(29)]
    reader.choose("b.machine", "L4")
    assert reader.texts(".notice") == [f"L4 did not measure {short(29)}."]
    reader.press(f"Take {short(28)}")
    assert reader.column("Change") == ["+140% slower"]


def test_a_comparison_has_an_overall_figure_and_exports_plain_numbers(reader):
    def exported(kind):
        with reader.page.expect_download() as download:
            reader.press(f"Export as {kind}")
        return download.value.path().read_text()

    reader.open("compare", {"a": short(2), "b": short(22), "b.machine": H100})
    mean = (2.5 * 1.3 * 1.2 * 1.2) ** (1 / 10) - 1
    [overall] = reader.texts(".overall > span")
    assert overall.startswith(f"Overall {mean:+.1%}, the geometric mean of 10 times")
    assert overall.endswith("4 worse, 0 better.")
    table = pd.read_csv(io.StringIO(exported("CSV")))
    assert table.loc[0, ["benchmark", "verdict"]].tolist() == ["Sort.track_time", "worse"]
    assert table.loc[0, ["before", "after", "change"]].tolist() == pytest.approx(
        [1e-3, 2.5e-3, 1.5], rel=1e-3
    )
    assert f"dtype={HOSTILE}, size=1024" in set(table["params"])
    html = MarkdownIt().enable("table").render(exported("Markdown"))
    assert html.count("<tr>") == 11 and "<img" not in html and f">{table.loc[0, 'change']}<" in html


def test_rows_that_did_not_change_follow_the_sweep(reader, folder, tmp_path):
    for n, sizes in enumerate([["64", "1000"], ["8", "64", "200", "1000"]]):
        folder.add(n, {"time_x": row([1.0] * 2 * len(sizes), [["'z'", "'a'"], sizes])})
    folder.add(2, {"time_x": row([1.0] * 8, [["'z'", "'a'"], sizes])})
    index = make_report(folder.path, tmp_path / "out")
    wanted = [f"time_x {word}, {size}" for word in "za" for size in sizes]
    for page, settings in (("compare", {}), ("benchmarks", {"only": "all"})):
        reader.open(page, settings, index)
        assert reader.column("Case") == wanted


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
    assert reader.texts(".entry h3 .change") == ["+20.0% slower"]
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
    assert reader.column("Change") == reader.texts("td .worse") == ["check fails after timing"]
    reader.open(settings={"list": "faster"}, index=index)
    assert reader.texts("h1.bad")[0].startswith("1 of 1 case fails since")
    doubt = "the check fails after the timed calls of S.track_time"
    assert doubt in reader.texts(".entry")[0] and doubt in index.with_name("summary.md").read_text()
