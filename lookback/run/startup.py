"""Find a revision's benchmarks while its harness does the same slow imports beside that."""

import json
import sys
import threading
from collections.abc import Mapping
from pathlib import Path

from lookback_bench.harness.process.events import Plan
from lookback_bench.harness.sources import SLOW_LIBRARIES

from ..checkout.hooks import origins
from ..checkout.sources import Prepared
from ..system.installation import HARNESS_MARK, last_error
from ..system.processes import Guarded
from . import launch, pytest_suite
from .suite import Listing

POLL = 0.05  # seconds


def _likely_harness(prepared: Prepared) -> str | None:
    """From the text alone, since a file may do its slow imports before it names the harness."""
    if prepared.tests:
        return pytest_suite.HARNESS
    suite = prepared.suite
    if (suite / HARNESS_MARK).is_file():
        return f"{suite.name}.harness"
    sources = (path.read_bytes() for path in suite.rglob("*.py") if path.is_file())
    return "lookback_bench.harness" if any(b"lookback_bench" in s for s in sources) else None


class Startup:
    """Begins at once, and runs beside its maker. `lock` is for the harness, if one is wanted."""

    def __init__(self, prepared: Prepared, lock: int | None, *, with_harness: bool) -> None:
        self.prepared = prepared
        self._package = _likely_harness(prepared) if with_harness else None
        self.harness = (
            launch.start_harness(prepared, self._package, lock) if self._package else None
        )
        self._output = prepared.provenance.folder / "found.json"
        command: list[object] = [prepared.provenance.asv_script, "discover"]
        command = ["-P", "-m", "pytest_lookback.suite"] if prepared.tests else command
        command += [prepared.suite, self._output, *(prepared.tests.all if prepared.tests else ())]
        self._discovery = Guarded([sys.executable, *map(str, command)], prepared.env)
        self._preloaded: list[str] = []
        self._over = threading.Event()
        self._follower = threading.Thread(target=self._follow)
        self._follower.start()

    def _follow(self) -> None:
        """The hooks log each import as it begins, which tells what the harness will need."""
        offset = 0
        while self.harness and not self._over.wait(POLL):
            entries, offset = self.prepared.provenance.entries(offset)
            for kind, text in entries:
                library = text if kind == origins.SLOW else Path(text).parent.name
                is_slow = kind == origins.SLOW or (
                    kind == origins.IMPORTED and library in SLOW_LIBRARIES
                )
                if is_slow and library not in self._preloaded:
                    self.harness.client.send(Plan(preload=(library,)))
                    self._preloaded.append(library)

    def finish(self, axes: Mapping[str, list[str]]) -> Listing:
        """When this returns, nothing is left running that could disturb a sample."""
        prepared = self.prepared
        status, log = self._discovery.finish()
        self._stop_following()
        prepared.provenance.verify()
        if status:
            self._end_harness()
            return Listing({}, {"": prepared.shorten(last_error(log)) or f"exit status {status}"})
        found = json.loads(self._output.read_text())
        if prepared.tests:
            found = pytest_suite.as_discovered(found, prepared, axes)
        used = {each.get("lookback", {}).get("harness") for each in found["definitions"]} - {None}
        if self.harness and used == {self._package}:
            list(self.harness.client.run(Plan(preload=found["slow"])))
        else:
            self._end_harness()
        errors = {key: prepared.shorten(last_error(text)) for key, text in found["errors"].items()}
        return Listing(
            {each["name"]: each for each in found["definitions"]},
            errors,
            found["lost"],
            notes=found.get("notes", []),
            slow_imports=(*self._preloaded, *found["slow"]),
        )

    def _stop_following(self) -> None:
        self._over.set()
        self._follower.join()

    def close(self) -> None:
        """Ends the harness too, unless it has been taken."""
        self._stop_following()
        self._discovery.close()
        self._end_harness()

    def _end_harness(self) -> None:
        if self.harness:
            self.harness.close()
            self.harness = None
