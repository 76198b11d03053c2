"""One device and one suite: what can be measured there, and the measuring. It stores nothing."""

import contextlib
import functools
import json
import os
from collections.abc import Callable, Generator, Iterator

from reports.results import stored

from . import launch, locks, suite
from .checkout import Revision
from .project import BuildError, Sources
from .suite import Definition, Selection


def hardware_of(probe: dict[str, str]) -> stored.Hardware:
    return stored.Hardware(probe["backend"], probe["model"], probe["driver"], probe["cupy"])


def describe_hardware(probe: dict[str, str]) -> str:
    if probe["backend"] == "host":
        return f"No GPU is used ({probe['reason']}): timing the host path on {probe['model']}."
    return f"{probe['model']}, driver {probe['driver']}, CuPy {probe['cupy']}."


class Runner:
    def __init__(self, sources: Sources, probe: dict[str, str], *, lock_host: bool = False) -> None:
        self._sources, self.description = sources, describe_hardware(probe)
        # A suite may bring an older harness, whose probe does not list the GPUs.
        self._probe = {key: value for key, value in probe.items() if key != "gpus"}
        self._on_gpu = probe["backend"] == "cuda"
        self._device = "host" if lock_host else ""
        if self._on_gpu:
            self._device = "GPU-" + probe["gpus"].partition(",")[0]
        self._lock: int | None = None

    @functools.cached_property
    def definitions(self) -> dict[str, Definition]:
        return suite.discover(self._sources.suite, self._environment(self._sources.working_tree))

    @contextlib.contextmanager
    def turn(self, say: Callable[[str], object]) -> Iterator[None]:
        """Wait until no other Lookback measures on this device, and keep it so."""
        with contextlib.ExitStack() as stack:
            if self._device:
                text = f"waiting for another measurement on this {'GPU' if self._on_gpu else 'CPU'}"
                path = locks.device_lock(self._device)
                self._lock = stack.enter_context(locks.hold(path, lambda: say(text)))
                stack.callback(setattr, self, "_lock", None)
            yield

    def measure(
        self, revision: Revision, todo: Selection, **options: bool
    ) -> Generator[launch.Measured | str, None, None]:
        """Within a `turn`. A string says what is happening between cases."""
        if not todo:
            return
        try:
            env, definitions = self._environment(revision), self.definitions
        except BuildError as error:
            for name, indices in todo.items():
                values = {name.rpartition(".")[2]: None}
                for index in indices:
                    yield launch.Measured(name, index, values, "the build failed", [str(error)])
            return
        sources, lock = self._sources, self._lock
        ours = {name: todo[name] for name in todo if "lookback" in definitions[name]}
        plain = {name: todo[name] for name in todo if name not in ours}
        yield from launch.sweep(sources.suite, definitions, ours, env, options, lock)
        yield from launch.run_with_asv(sources.config, definitions, plain, env, options, lock)

    def _environment(self, revision: Revision) -> dict[str, str]:
        path = self._sources.python_path(revision)
        env = {**os.environ, "PYTHONPATH": path, "ASV_PYTHONPATH": path}
        if cache := env.get("LOOKBACK_CACHE_DIR"):  # benchmarks run in another folder
            env["LOOKBACK_CACHE_DIR"] = os.path.abspath(os.path.expanduser(cache))
        return {**env, "_LOOKBACK_PROBE": json.dumps(self._probe)}
