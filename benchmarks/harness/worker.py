"""The process of one class. It holds a CUDA context, and answers the supervisor's requests."""

import contextlib
import faulthandler
import gc
import importlib
import importlib.util
import multiprocessing
import os
import re
import sys
from concurrent.futures import wait
from dataclasses import asdict
from multiprocessing import connection
from pathlib import Path
from typing import Any, cast

from . import provenance
from .backend import SweepError, open_backend
from .benchmark import Benchmark
from .case import CaseResult, measure_case, stored, trace_case
from .ceilings import measure_ceilings
from .format import versions
from .format.stored import FLAGS_ROW, Flag
from .gpu import Gpu
from .leaks import Baseline
from .messages import describe, noting_warnings
from .params import find_case
from .sampling import FULL, QUICK

Job = dict[str, Any]

#: Each takes from a tenth of a second to several to import, and does not start CUDA.
SLOW_LIBRARIES = (
    *("torch", "torch._dynamo", "torch._inductor.config", "triton", "jax", "numba"),
    *("ml_dtypes", "cuda.bindings.driver", "cupti.cupti"),
    "cupyx.scipy",  # CuPy imports it, and much of SciPy, for its first elementwise kernel
)
# The variables that those may read as they are imported. They set those of their caches themselves.
_LIBRARY_VARIABLE = re.compile(r"(?!.*_CACHE_DIR)(JAX|XLA|(PY)?TORCH|TRITON|NUMBA|OMP|MKL|KMP)")


def serve(channel: connection.Connection, suite: Path, module: str) -> None:
    faulthandler.enable()
    forked = multiprocessing.get_start_method() == "fork"
    multiprocessing.set_start_method(None, force=True)  # a benchmark's own choice again
    try:
        worker = _Worker(channel, suite, forked)
    except SweepError as error:
        channel.send({"event": "fatal", "text": str(error)})
        return
    worker.load(module)
    supervisor = cast(Any, multiprocessing.parent_process()).sentinel
    while supervisor not in connection.wait([channel, supervisor]):
        request, arguments = channel.recv()
        channel.send({"event": "done", **getattr(worker, request)(**arguments)})


class _Worker:
    def __init__(self, channel: connection.Connection, suite: Path, forked: bool) -> None:
        self._channel, self._suite, self._pid = channel, suite, os.getpid()
        self._inherits = forked and any(name in sys.modules for name in SLOW_LIBRARIES)
        self._variables = _library_variables()
        self._backend = open_backend()
        self._import_notes: list[str] = []
        self._import_error = ""
        commit = os.environ.get(provenance.VARIABLE)
        self._watch = provenance.CheckoutWatch(suite, commit) if commit else None
        self._emit("ready", memory=self._backend.memory)

    def _emit(self, event: str, **fields: Any) -> None:
        self._channel.send({"event": event, **fields})

    def find_spec(self, name: str, *where: object) -> None:
        """On `sys.meta_path`, so that the supervisor can import a slow library while we do."""
        if name in SLOW_LIBRARIES and os.getpid() == self._pid:
            self._emit("importing", name=name)

    def load(self, module: str) -> None:
        sys.meta_path.insert(0, self)
        try:
            with noting_warnings(module.partition(".")[2] or module, self._import_notes):
                self._import(module)
        except (Exception, SystemExit) as error:
            self._import_error = describe(error)
        self._baseline = Baseline()
        gc.freeze()  # or a collection during a sample would walk all of PyTorch
        self._emit("done")

    def _import(self, module: str) -> Any:
        """The suite's parent stays off the path: the project in it may not be the commit's."""
        if self._suite.name not in sys.modules:
            init = self._suite / "__init__.py"
            spec = importlib.util.spec_from_file_location(self._suite.name, init)
            assert spec is not None and spec.loader is not None
            sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(package)
        return importlib.import_module(module)

    def _class_of(self, job: Job) -> type[Benchmark]:
        return getattr(self._import(job["module"]), job["class"])

    def copy_cost(self, quick: bool) -> dict[str, Any]:
        return {"cost": stored(self._backend.copy_cost(QUICK if quick else FULL))}

    def ceilings(self) -> dict[str, Any]:
        rows, notes = measure_ceilings(self._backend)
        return {"rows": rows, "notes": notes}

    def build_peers(self, jobs: list[Job]) -> dict[str, Any]:
        builds = []
        for job in jobs:
            with contextlib.suppress(Exception):  # it fails again, and is reported, with its case
                builds += self._class_of(job)._build_peers(self._backend)
        while pending := wait(builds, timeout=1).not_done:
            self._emit("status", text=f"compiling peers, {len(pending)} left")
        return {}

    def measure(self, job: Job, plan: dict[str, Any], idle_workers: int) -> dict[str, Any]:
        backend, was_profiled = self._backend, self._backend.profiled
        backend.idle_workers = idle_workers
        cls, result = self._measure(job, plan.get("quick", False), plan.get("peers", False))
        # A variable that is set once a library has been imported comes too late.
        too_late = self._inherits and self._variables != _library_variables()
        timed = result.values.get(job["method"]) is not None
        slowed = was_profiled and timed and not result.values[FLAGS_ROW] & Flag.SPAN
        usable, restored = self._recover()
        return {
            "usable": usable,
            "last": not restored or bool(cls and cls.isolate),
            "again": "unforked" if too_late else "forked" if slowed else "",
            "traced": bool(timed and backend.on_gpu and cls and cls.record_kernels),
            "versions": versions.versions_of(versions.loaded_files()) if "versions" in plan else {},
        }

    def _measure(
        self, job: Job, quick: bool, peers: bool
    ) -> tuple[type[Benchmark] | None, CaseResult]:
        def report(result: CaseResult) -> CaseResult:
            if self._watch and (complaint := self._watch.complaint()):
                result = CaseResult({job["method"]: None}, complaint)
            self._emit("partial", **asdict(result) | {"notes": self._import_notes + result.notes})
            return result

        if self._import_error:
            return None, report(CaseResult({job["method"]: None}, self._import_error))
        try:
            cls = self._class_of(job)
            params = find_case(cls.params, job["params"])
        except Exception as error:
            return None, report(CaseResult({job["method"]: None}, describe(error)))
        if params is None:
            note = f"Skipped: {job['class']} has no case with these parameters at this commit"
            return cls, report(CaseResult(notes=[note]))
        *_, result = map(report, measure_case(cls, params, self._backend, quick=quick, peers=peers))
        return cls, result

    def trace(self, job: Job, longest: float) -> dict[str, Any]:
        cls = self._class_of(job)
        params = cast(tuple[Any, ...], find_case(cls.params, job["params"]))
        trace = trace_case(cls, params, cast(Gpu, self._backend), longest)
        return {**asdict(trace), "usable": self._recover()[0]}

    def _recover(self) -> tuple[bool, bool]:
        """Whether the context works, which a bad access ends for good, and is as it was."""
        try:
            self._backend.synchronize()
            self._backend.tidy()
            return True, self._baseline.restore()
        except Exception:
            return False, False


def _library_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _LIBRARY_VARIABLE.match(name)}
