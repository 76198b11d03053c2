"""What holds on every page: search, addresses, small screens, colours and keys, in Chromium."""

import pytest

from tests.lookback.processes import until
from tests.reports.dashboard.story import H100, HOSTILE, short
from tests.reports.folders import commit_id

PAGES = [
    ("index", {}),
    ("benchmarks", {"only": "all"}),
    ("commits", {}),
    ("machines", {}),
    ("compare", {"kernels": "Scan.track_time(dtype=int32, size=2²⁴)"}),
    ("scan", {"over": "each dtype"}),
    ("*onerror", {}),
    (commit_id(29)[:12], {"machine": H100}),
]

# Names the elements that stick out of the screen or their panel, scroll inside, or cover another.
MISFITS = """() => {
  const faults = [];
  const boxOf = (node) => node.getBoundingClientRect();
  const shown = [...document.querySelectorAll("body *")].filter((node) => node.checkVisibility());
  for (const node of shown) {
    const limit = boxOf(node.parentElement.closest(".entry, body")).right;
    if (boxOf(node).right > limit + 1) faults.push(`${node.tagName} sticks out`);
    if (/auto|scroll/.test(getComputedStyle(node).overflow)) faults.push(`${node.tagName} scrolls`);
  }
  const blocks = "td:not(.detail > td), th, select, input, label, h1, h2, h3, p, .frame, .key";
  const parts = shown.filter((node) => node.matches(`${blocks}, nav a, .tabs button`));
  const boxes = parts.map(boxOf);
  boxes.forEach((a, i) => boxes.slice(0, i).forEach((b, j) => {
    const width = Math.min(a.right, b.right) - Math.max(a.left, b.left);
    const height = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
    const covers = width > 1 && height > 1 && !parts[j].contains(parts[i]);
    if (covers) faults.push(`${parts[i].outerHTML} covers ${parts[j].outerHTML}`);
  }));
  return faults;
}"""

# The red of the lowest grid line, in the middle of a live plot.
GRID_RED = """(canvas) => {
  const { data } = canvas.getContext("2d").getImageData(canvas.width / 2, 0, 1, canvas.height - 50);
  return data[data.findLastIndex((byte, i) => i % 4 === 3 && byte > 100) - 3];
}"""


@pytest.mark.parametrize("name, settings", PAGES, ids=[name for name, _ in PAGES])
def test_a_page_fits_explains_its_columns_links_to_real_files_and_keeps_names_as_text(
    reader, name, settings
):
    page = reader.page
    reader.open(name, settings)
    page.evaluate("Promise.all([...document.images].map(i => (i.loading = 'eager', i.decode())))")
    assert page.evaluate(MISFITS) == []
    page.set_viewport_size({"width": 360, "height": 740})
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    reader.settle()
    assert page.evaluate(MISFITS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    headings = page.eval_on_selector_all("th", "all => all.map(th => [th.textContent, th.title])")
    explained = set(zip(reader.texts(".glossary dt"), reader.texts(".glossary dd"), strict=True))
    assert headings and set(map(tuple, headings)) <= explained
    assert all(len(help.split()) > 2 for _, help in headings)

    assert page.title() != "run" and page.locator("[onerror]").count() == 0
    assert HOSTILE in page.locator("main").text_content()
    files = {path.as_uri() for path in reader.index.parent.rglob("*")}
    links = page.evaluate("[...document.links].map(a => a.href.split('#')[0])")
    assert {link for link in links if not link.startswith("https://example.com/")} <= files


def test_search_takes_sizes_as_people_write_them_and_whole_hashes(reader):
    reader.open("benchmarks", {"only": "all"})
    large, small = (f"Scan.track_time dtype=int32, size={size}" for size in ("2²⁴", "2¹⁰"))
    spellings = {
        large: ["2^24", "2**24", "2²⁴", "1<<24", "16M", "16MiB", "size=16m", "16,777,216"],
        small: ["1k", "1024", "2^10", "1.024e3"],
        None: ["2^2", "2²", "16k", "dtype=16M", "9^99999", "(["],
    }
    for case, queries in spellings.items():
        for query in queries:
            reader.search(f"int32 {query}")
            assert reader.column("Case") == [case] * bool(case), query
    reader.open("commits", {"q": commit_id(7).upper()})
    assert reader.column("Commit") == [f"{short(7)} Change 7"]
    reader.open(settings={"q": commit_id(20)})
    assert reader.texts(".entry h3 .change") == ["+150% slower"]


def test_losses_to_a_peer_are_marked_and_can_be_listed(reader):
    reader.open()
    reader.follow(reader.page.get_by_text("behind in 1"))
    assert reader.column("Case") == ["Sum.track_time size=2²⁴"]
    assert reader.texts("td .loss") == ["0.800× loses to cub"]


def test_filter_and_sort_survive_leaving_back_and_being_sent(reader):
    def state():
        return reader.page.get_by_role("searchbox").input_value(), reader.column("Result")

    reader.open("benchmarks", {"only": "all"})
    reader.page.get_by_role("searchbox").press_sequentially("scan")
    reader.press("Result")
    wanted = "scan", ["240 µs", "120 µs", "6.00 µs", "5.00 µs"]
    address = reader.page.url
    assert state() == wanted
    reader.follow(reader.page.get_by_role("link", name="Machines"))
    reader.back()
    assert state() == wanted
    reader.press("Result")
    assert state()[1] == wanted[1][::-1]
    for _ in ("second sort", "first sort", "typing"):
        reader.back()
    assert state()[0] == "" and len(state()[1]) == 13
    reader.page.goto("about:blank")
    reader.visit(address)
    assert state() == wanted


def test_search_finds_kernels_peers_statuses_and_what_has_retired(reader):
    reader.open("benchmarks", {"only": "all"})
    for query, cases in {
        "scan<256>": ["Scan.track_time dtype=int32, size=2²⁴"],
        "cub loses": ["Sum.track_time size=2²⁴"],
        "failed": ["Broken.track_time size=2²⁴"],
        "retired": ["Flat.track_time size=2²⁴"],
    }.items():
        reader.search(query)
        assert reader.column("Case") == cases, query


@pytest.mark.parametrize("query, newest", [("scan int32 1k", "5.00 µs"), ("sort l4", "9.60 ms")])
def test_a_search_result_opens_the_case_and_machine_that_were_found(reader, query, newest):
    reader.open("benchmarks", {"q": query})
    reader.follow(reader.page.locator("tbody a"))
    assert reader.read_plot("End").startswith(newest) and len(reader.column("Result")) == 1


def test_the_keyboard_reaches_the_search_the_sort_and_a_point_s_commit(reader):
    reader.open("scan")
    keyboard = reader.page.keyboard
    keyboard.type("/int32")
    for key in ("Tab", "Tab", "Enter", "Enter"):  # past the glossary to the first heading
        keyboard.press(key)
        reader.settle()
    assert reader.column("Case") == ["dtype=int32, size=2²⁴", "dtype=int32, size=2¹⁰"]
    reader.read_plot("End")
    keyboard.press("Tab")
    assert reader.page.evaluate("document.activeElement.id") == "choose-zoom"
    reader.read_plot("End", "ArrowLeft")
    with reader.page.expect_navigation():
        keyboard.press("Enter")
    assert reader.texts("h1") == [f"{short(28)} Change 28"]


def test_pages_and_both_kinds_of_plot_follow_the_dark_scheme(reader):
    page = reader.page

    def in_both_schemes(read):
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            reader.settle()
            yield read()

    def red_of(selector, style):
        script = f"node => parseInt(getComputedStyle(node).{style}.slice(4))"
        return lambda: page.locator(selector).first.evaluate(script)

    reader.open("scan")
    light, dark = in_both_schemes(red_of("body", "backgroundColor"))
    assert light > 240 and dark < 40
    # A canvas is painted some frames after the page has settled.
    canvas = page.locator("canvas").first
    for scheme, shades in (("light", range(201, 256)), ("dark", range(60))):
        page.emulate_media(color_scheme=scheme)
        assert until(lambda shades=shades: canvas.evaluate(GRID_RED) in shades)
    page.goto(next(reader.index.parent.rglob("*.svg")).as_uri())
    light, dark = in_both_schemes(red_of("path", "fill"))
    assert light > 240 and dark < 40
