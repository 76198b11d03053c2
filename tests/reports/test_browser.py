import shutil
from xml.etree import ElementTree

import pytest

from reports.dashboard import commit_pages, gallery
from reports.report import make_report
from tests.reports.folders import Folder, commit_id, row

HOSTILE = "</script><img src=x onerror=document.title='run'> $x^$ {{7*7}} ../漢"
SIZES = [str(2**power) for power in (10, 16, 22, 28)]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    folder = Folder(root / "results")
    folder.describe(**{"Scan.track_time": {"unit": "seconds", "param_names": ["dtype", "size"]}})
    (folder.path / "lookback.toml").write_text('commit_url = "https://example.com/commit/"')
    for n in range(8):
        times = [time * (1.2 if n >= 4 else 1) for time in (5e-6, 8e-6, 9e-4, 2e-3) * 2]
        sweeps = {"Scan": ([["'int32'", repr(HOSTILE)], SIZES], times)}
        folder.add_gpu(n, sweeps, header={"subject": HOSTILE if n == 4 else f"Change {n}"})
    folder.add(7, {HOSTILE: row([1.0])}, machine="other", env=HOSTILE, name="other/x.json")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(commit_pages, "PLAIN_ROWS", 20)
        patch.setitem(gallery.ALLOWANCES, "sweep", 5)
        return make_report(folder.path, root / "report")


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
    if path is None:
        pytest.skip("Chromium is not on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture
def page(browser, report):
    """The index, on a phone with no network. Any error or outside request fails the test."""
    page = browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("requestfailed", lambda r: "ABORTED" in r.failure or faults.append(r.url))
    page.goto(report.as_uri())
    yield page
    page.close()
    assert faults == []


def column(page, number):
    return page.locator(f"tbody tr:visible td:nth-child({number})").all_inner_texts()


def test_the_index_leads_with_one_entry_for_the_commit_that_slowed_eight_cases(page):
    assert page.locator("h2").all_inner_texts() == [
        "What got slower",
        "How fast each commit is",
        "How each benchmark has moved",
    ]
    entry = page.locator(".entry")
    assert entry.locator("h3").all_inner_texts() == ["8 cases, +20.0%"]
    assert entry.locator(".subject").inner_text() == f"{commit_id(4)[:8]} {HOSTILE}"
    link = entry.get_by_text("view the commit").get_attribute("href")
    assert link == f"https://example.com/commit/{commit_id(4)}"


@pytest.mark.parametrize("commit, change", [(7, "+0.0%"), (4, "+20.0%")], ids=["plain", "packed"])
def test_a_commit_page_shows_throughput_and_its_table_sorts_and_filters(page, commit, change):
    page.locator("#commits").get_by_text(commit_id(commit)[:8]).click()
    page.wait_for_load_state()
    table = page.locator("section").first
    first = table.locator("tbody tr").first.locator("td").all_inner_texts()
    assert first[:2] == ["Scan.track_time", "dtype=int32, size=1024"]
    assert first[2:] == ["6.00 µs", change, "1.37", "171 M", "0.0%", "1.25× cub"]
    table.get_by_role("searchbox").fill("scan INT32")
    table.get_by_role("button", name="Time").click()
    assert column(table, 3) == ["2.40 ms", "1.08 ms", "9.60 µs", "6.00 µs"]
    table.get_by_role("button", name="Time").click()
    assert column(table, 3)[0] == "6.00 µs"


def test_every_page_fits_a_phone_shows_its_plots_and_links_to_real_files(page, report):
    pages = {path.as_uri() for path in report.parent.rglob("*.html")}
    assert len(pages) == 1 + 8 + 2
    for address in pages:
        page.goto(address)
        page.evaluate(
            "Promise.all([...document.images].map(i => (i.loading = 'eager', i.decode())))"
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.title() != "run" and page.locator("[onerror]").count() == 0
        links = page.evaluate("[...document.links].map(a => a.href.split('#')[0])")
        assert {link for link in links if link.endswith(".html")} <= pages


def test_pages_and_plots_follow_the_dark_scheme(page, report):
    plot = next(report.parent.rglob("*.svg")).as_uri()
    for address, selector, style in (
        (report.as_uri(), "body", "backgroundColor"),
        (plot, "path", "fill"),
    ):
        page.goto(address)
        reds = []
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            colour = page.evaluate(
                f"getComputedStyle(document.querySelector('{selector}')).{style}"
            )
            reds.append(int(colour[4:].split(",")[0]))
        assert reds[0] > 240 and reds[1] < 40


def test_plots_have_units_and_keep_names_as_text(report):
    trees = map(ElementTree.parse, report.parent.rglob("*.svg"))
    labels = {node.text for tree in trees for node in tree.iterfind(".//{*}text")}
    assert {"time (µs)", "throughput (GB/s)", "share of copy bandwidth (%)"} <= labels
    assert {"items per second (G)", "speed over best peer's (×)", "25% worse"} <= labels
    assert any("</script>" in label and "$x^$" in label for label in labels)
