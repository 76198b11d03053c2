"""Reading asv results folders into one table."""

from pathlib import Path
from typing import TYPE_CHECKING

_HOME = Path(__file__).resolve().parents[2]
# The wheel and a checkout name it differently, and a user's project has a `benchmarks` of its own.
_SUITE = _HOME / ("lookback_bench" if (_HOME / "lookback_bench").is_dir() else "benchmarks")

# The format lies in the harness, which must run beside any commit. No one name imports it there.
__path__.append(str(_SUITE / "harness" / "format"))
if TYPE_CHECKING:
    from benchmarks.harness.format import metrics, stored, versions
else:
    from . import metrics, stored, versions

__all__ = ["metrics", "stored", "versions"]
