"""What all pages share: templates, tables, file names, and removing what is out of date."""

import re
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path

import jinja2

from reports import text
from reports.analysis.changes import Findings
from reports.analysis.history import History
from reports.dashboard.gallery import Gallery
from reports.dashboard.measures import measure_points

GENERATOR = '<meta name="generator" content="Lookback">'
FOLDER = "pages"

_OURS = re.compile(r"[a-z0-9-]+-[0-9a-f]{12}\.(html|svg)")


@dataclass(frozen=True)
class Link:
    text: str
    page: str


@dataclass
class Table:
    """A row is a CSS class and its cells. The first `labels` columns are text, the rest numbers."""

    header: list[str]
    labels: int
    rows: list[tuple[str, list[str | Link]]] = field(default_factory=list)
    packed: str = ""  # rows for the page's script to expand; see commit_pages.py

    def without_empty_columns(self) -> "Table":
        if not self.rows:
            return self
        kept = [i for i in range(len(self.header)) if any(cells[i] for _, cells in self.rows)]
        rows = [(mark, [cells[i] for i in kept]) for mark, cells in self.rows]
        return Table([self.header[i] for i in kept], sum(i < self.labels for i in kept), rows)


class Pages:
    """Writes the pages and plots of one report."""

    def __init__(self, history: History, findings: Findings, out: Path) -> None:
        self.history = history
        self.findings = findings
        self.out = out
        self.folder = out / FOLDER
        self.folder.mkdir(exist_ok=True)
        self.measures = measure_points(history)
        self.gallery = Gallery(history, findings, self.folder)
        self.commit_links = [
            Link(text.short(commit.id), f"{text.slug(commit.id[:12], commit.id)}.html")
            for commit in history.commits
        ]
        self.benchmark_links = {
            name: Link(name, f"{text.slug(name)}.html")
            for name in {case.benchmark for case in history.cases}
        }
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader("reports.dashboard"),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
            undefined=jinja2.StrictUndefined,
        )
        self._templates.filters.update(day=text.day, count=text.count)
        self._templates.globals.update(
            generator=GENERATOR, commits=history.commits, commit_links=self.commit_links
        )

    def write(self, template: str, link: Link | None, **context: object) -> Path:
        """Render a page, or with no `link` the index."""
        path = self.folder / link.page if link else self.out / "index.html"
        home, here = ("../", "") if link else ("", f"{FOLDER}/")
        page = self._templates.get_template(template).render(home=home, here=here, **context)
        path.write_text(page, encoding="utf-8")
        return path

    def finish(self) -> None:
        self.gallery.finish()
        for asset in (resources.files("reports.dashboard") / "static").iterdir():
            (self.folder / asset.name).write_bytes(asset.read_bytes())
        current = {link.page for link in (*self.commit_links, *self.benchmark_links.values())}
        current |= {f"{name}.svg" for name in self.gallery.drawn}
        for path in self.folder.iterdir():
            if _OURS.fullmatch(path.name) and path.name not in current:
                path.unlink()
