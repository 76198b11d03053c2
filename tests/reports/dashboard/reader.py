"""Driving the dashboard in Chromium."""

from urllib.parse import urlencode

from tools.browser import SETTLED


class Reader:
    """A browser tab, whose steps each wait for the page to finish."""

    def __init__(self, page, index):
        self.page, self.index = page, index

    def open(self, name="index", settings=(), index=None):
        """`name` is the start of a page's file name."""
        index = index or self.index
        [path] = [index] if name == "index" else index.parent.glob(f"pages/{name}*.html")
        self.visit(path.as_uri() + (f"#{urlencode(settings)}" if settings else ""))

    def visit(self, address):
        """Where only the part after `#` differs, the page stays loaded, as it does for people."""
        self.page.goto(address if "#" in address else f"{address}#")
        self.settle()

    def settle(self):
        self.page.evaluate(SETTLED)

    def follow(self, link):
        with self.page.expect_navigation():
            link.click()
        self.settle()

    def press(self, name, within="body"):
        self.page.locator(f"{within} button", has_text=name).first.click()
        self.settle()

    def choose(self, control, option):
        self.page.locator(f'[id="choose-{control}"]').select_option(option)
        self.settle()

    def search(self, query):
        self.page.get_by_role("searchbox").fill(query)
        self.settle()

    def back(self):
        self.page.go_back()
        self.settle()

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.page.locator(selector).all_inner_texts()]

    def column(self, heading):
        """Of the page's last sortable table."""
        cells = self.page.locator("table.sorted").last.locator(
            f'> tbody > tr > [data-heading="{heading}"]'
        )
        return [" ".join(text.split()) for text in cells.all_inner_texts()]

    def read_plot(self, *keys, plot="body"):
        """What the first plot says after these keys."""
        self.page.locator(f"{plot} .frame").first.focus()
        self.settle()
        for key in keys:
            self.page.keyboard.press(key)
        return self.texts(".readout:visible")[0]

    def marked_point(self):
        """The place on the screen of the point that was read last."""
        box = self.page.locator(".ring:visible").bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
