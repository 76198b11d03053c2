import pytest

from reports.dashboard import gallery
from reports.report import make_report
from tests.reports.dashboard.reader import Reader
from tests.reports.dashboard.story import write_story
from tools.browser import CHROMIUM, DESKTOP, launch


@pytest.fixture(scope="session")
def report(tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        patch.setattr(gallery, "ALLOWANCES", {"sweep": 5, "heat": 1})
        return make_report(write_story(root / "results").path, root / "report")


# Playwright's event loop must not outlive these tests, since others run their own.
@pytest.fixture(scope="package")
def tab():
    """One for all tests, which spares compiling the scripts again."""
    if CHROMIUM is None:
        pytest.skip("Chromium is not on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = launch(driver)
        yield browser.new_page(offline=True)
        browser.close()


@pytest.fixture
def reader(tab, report):
    """With no network. Any error or outside request fails the test."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "requestfailed": lambda request: "ABORTED" in request.failure or faults.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.goto("about:blank")
    tab.set_viewport_size(DESKTOP)
    tab.emulate_media(color_scheme="light")
    yield Reader(tab, report)
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []
