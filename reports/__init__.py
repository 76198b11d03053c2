"""Read asv results, detect changes in them, and write reports.

PYTEST_DONT_REWRITE, or pytest warns if this was imported first, since the wheel has a plugin.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reports.results.table import load_results

__all__ = ["load_results"]


def __getattr__(name: str) -> object:
    # pandas takes a second to import, which `lookback --help` should not pay.
    if name == "load_results":
        from reports.results.table import load_results

        return load_results
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
