"""The order in which the dashboard is made."""

from pathlib import Path

from reports.analysis.entries import Entries
from reports.analysis.findings import Findings
from reports.analysis.history import History
from reports.dashboard.assets import write_assets
from reports.dashboard.benchmark_pages import write_benchmark_pages
from reports.dashboard.catalog import describe_catalog
from reports.dashboard.commit_pages import write_commit_pages
from reports.dashboard.entries import describe_entries
from reports.dashboard.main_pages import write_main_pages
from reports.dashboard.pages import Pages


def write_dashboard(history: History, findings: Findings, entries: Entries, out: Path) -> Path:
    pages = Pages(history, findings, entries, out)
    index = write_main_pages(pages)
    write_assets(pages.folder)
    pages.write_data("catalog", describe_catalog(pages))
    pages.write_data("entries", describe_entries(pages))
    # Whoever asks first gets the plots, so benchmarks come before old commits.
    write_benchmark_pages(pages)
    write_commit_pages(pages)
    pages.gallery.finish()
    pages.remove_stale()
    return index
