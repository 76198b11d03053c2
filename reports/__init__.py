"""Reports, change detection and the regression gate for asv results."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reports.loading.table import load_results

__all__ = ["load_results"]


def __getattr__(name: str) -> object:
    # pandas takes a second to import, which `lookback --help` should not pay.
    if name == "load_results":
        from reports.loading.table import load_results

        return load_results
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
