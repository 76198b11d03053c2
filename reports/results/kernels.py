"""The kernels stored with each case. They are read on demand, as a history's would fill memory."""

import functools
import sys
from pathlib import Path

from lookback_bench.harness.asv import reading, rows
from lookback_bench.harness.record.kernels import Breakdown
from reports.results.files import DamagedFile, read_json
from reports.results.folder import Source
from reports.results.suite import Case
from reports.text import plain


class KernelReader:
    """Keeps the few files that were read last."""

    def __init__(self) -> None:
        self._read = functools.lru_cache(maxsize=8)(_read_file)

    def find(self, source: Source, case: Case) -> Breakdown | None:
        if source.kernels_file is None:
            return None
        return self._read(source.kernels_file).get((case.benchmark, rows.params_key(case.reprs)))


def _read_file(path: Path) -> dict[tuple[str, str], Breakdown]:
    try:
        found = reading.read_kernels(read_json(path))
        return {(plain(name), key): kernels for (name, key), kernels in found.items()}
    except DamagedFile as error:
        cause = str(error)
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError) as e:
        cause = f"they are damaged ({e!r})"
    print(plain(f"lookback: warning: Left out the kernels of {path}: {cause}"), file=sys.stderr)
    return {}
