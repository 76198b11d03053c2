"""Make a process import and read one revision's files, wherever its environment points.

An editable install, an installed copy and a path in a benchmark all lead to the working tree. Each
import is therefore looked up as usual, and then judged by the file that it found.
"""

from __future__ import annotations

import io
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location

from lookback_bench.harness.sources import OWN_PACKAGES, is_version_file, watch_reads

TYPE_CHECKING = False  # importing typing takes longer than all the rest
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import CodeType, ModuleType
    from typing import Any, NoReturn

#: Names a JSON file with the parameters of each benchmark, in the order that positions refer to.
PARAMS_VARIABLE = "_LOOKBACK_PARAMS"
# The kinds of entry in the log.
STARTED, IMPORTED, SLOW, NOTE, REFUSED = "started", "imported", "slow", "note", "refused"

_REMEDY = (
    'Put the commands that make it in lookback.toml, under [run], as build = ["..."]. '
    "They then run in each commit"
)


def _is_under(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder.rstrip(os.sep) + os.sep)


class Origins:
    """The first finder on `sys.meta_path`. provenance.py gives it these attributes."""

    revision: str
    is_working_tree: bool
    is_built: bool
    log: str
    folder: str  # holds `tree`, and whatever pip built from it
    tree: str
    roots: list[str]  # to import from
    suite: str  # the package of an asv suite
    tests: set[str]  # or the files of a pytest suite
    checkouts: dict[str, str]  # each clone, with the folder in `tree` that stands for it
    libraries: list[str]  # folders that may lie in a clone, and are no part of the project
    tracked: set[str]  # the working tree's files that git does not ignore
    top_modules: set[str]  # those in the working tree's usual places
    installed: dict[str, str]  # the files of an installed copy of the project, by module

    def __init__(self, rules: dict[str, Any]) -> None:
        vars(self).update(rules)
        self._noted: set[str] = set()
        self._file_names = {name.rpartition(os.sep)[2] for name in self.tracked}

    def record(self, kind: str, text: str = "") -> None:
        with io.FileIO(self.log, "a") as log:
            log.write(f"{(kind, text)!a}\n".encode())

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        top = name.partition(".")[0]
        if name == os.path.basename(self.suite):
            return PathFinder.find_spec(name, [os.path.dirname(self.suite)])
        if top in OWN_PACKAGES or top == os.path.basename(self.suite):
            return None
        if top in sys.stdlib_module_names:
            return self._standard(name) if path is None else None
        places = sys.path if path is None else list(path)
        own_places = self._own(places)
        # Ahead of an editable install's finder, which would answer first, and may start a build.
        spec = PathFinder.find_spec(name, places) if own_places else None
        if not (spec and spec.origin and _is_under(os.path.abspath(spec.origin), self.folder)):
            spec = self._ask_others(name, path, target)
        file = spec.origin if spec else self._left_behind(name, own_places)
        if not file or not os.path.isabs(file):
            return spec
        try:
            chosen = self._choose(name, file)
        except ImportError as error:
            if spec is None and isinstance(error, ModuleNotFoundError):
                return None
            return ModuleSpec(name, _FailingLoader(self, error))  # type: ignore[arg-type]
        parent = sys.modules.get(name.rpartition(".")[0])
        # One file of each library will do. `importlib.util.find_spec` only looks for one.
        is_import = sys._getframe(2).f_code.co_name == "_find_and_load_unlocked"
        if is_import and chosen == file and not getattr(parent, "__file__", None):
            self.record(IMPORTED, file)
        return spec if spec and chosen == file else spec_from_file_location(name, chosen)

    def _standard(self, name: str) -> ModuleSpec | None:
        """A project's `profile.py` or `queue.py` must not stand in for Python's."""
        own = self._own(sys.path)
        if name in sys.builtin_module_names or not PathFinder.find_spec(name, own):
            return None
        return PathFinder.find_spec(name, [place for place in sys.path if place not in own])

    def _own(self, places: Sequence[str]) -> list[str]:
        return [p for p in places if isinstance(p, str) and _is_under(p, self.folder)]

    def _ask_others(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None
    ) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                return spec
        return None

    def _left_behind(self, name: str, places: list[str]) -> str | None:
        """The file of a module that the revision lacks, but a clone or an installed copy has."""
        mirrored = [
            os.path.join(clone, os.path.relpath(place, copy))
            for clone, copy in self.checkouts.items()
            for place in places
            if _is_under(place, copy)
        ]
        spec = PathFinder.find_spec(name, mirrored)
        return spec.origin if spec else self.installed.get(name)

    def _choose(self, name: str, file: str) -> str:
        """The file to import, given the one that was found."""
        real = os.path.realpath(file)
        if _is_under(real, self.folder):
            return file
        copy = self.counterpart(real)
        if copy and (self._is_tracked(copy) or os.path.exists(copy)):
            if not os.path.exists(copy):
                return self._moved(name, file, packages_only=True) or self._absent(name)
            if not self._is_tracked(copy) and os.path.islink(copy):
                return self._generated(name, file)
            return copy
        if copy:
            return self._generated(name, file)
        if real == self.installed.get(name) or name in self.top_modules:
            if moved := self._moved(name, file):
                return moved
            ending = _ending(name, file)
            if any((os.sep + tracked).endswith(ending) for tracked in self.tracked):
                self._absent(name)
            return self._generated(name, file)
        return file

    def counterpart(self, real: str) -> str | None:
        """Where a file of a clone would be in the revision. None for any other file."""
        if any(_is_under(real, folder) for folder in (self.folder, *self.libraries)):
            return None
        for clone, copy in self.checkouts.items():
            if _is_under(real, clone):
                return os.path.normpath(os.path.join(copy, os.path.relpath(real, clone)))
        return None

    def _is_tracked(self, copy: str) -> bool:
        return os.path.relpath(copy, self.tree) in self.tracked

    def _moved(self, name: str, file: str, packages_only: bool = False) -> str | None:
        """The module wherever the revision keeps it, such as under python/ or lib/."""
        ending = _ending(name, file)
        parent = sys.modules.get(name.rpartition(".")[0])
        if getattr(parent, "__file__", None) or (packages_only and "__init__" not in ending):
            return None
        found = sorted(
            (folder.count(os.sep), folder + ending)
            for folder, _, files in os.walk(self.tree)
            if "__init__.py" not in files and os.path.isfile(folder + ending)
        )
        nearest = [path for depth, path in found if depth == found[0][0]]
        if len(nearest) > 1:
            both = " and ".join(os.path.relpath(path, self.tree) for path in nearest)
            self._refuse(name, f"it could be {both}. Put the right one's folder on ASV_PYTHONPATH")
        return nearest[0] if nearest else None

    def _generated(self, name: str, file: str) -> str:
        """A file that is in no commit, and so was made from some state of the working tree."""
        if is_version_file(file):
            return file
        if self.is_built:
            self._absent(name)
        real = os.path.realpath(file)
        if not self.is_working_tree:
            self._refuse(name, f"the only copy is {real}, which is not from this commit. {_REMEDY}")
        if (package := name.partition(".")[0]) not in self._noted:
            self._noted.add(package)
            self.record(NOTE, f"{name} is not in git, and is measured as it was last built: {real}")
        return file

    def _absent(self, name: str) -> NoReturn:
        raise ModuleNotFoundError(f"this commit has no {name}", name=name)

    def _refuse(self, name: str, why: str) -> NoReturn:
        raise ImportError(f"cannot measure {self.revision}, because of the module {name}: {why}")

    def is_in_suite(self, path: str) -> bool:
        return _is_under(path, self.suite) if self.suite else path in self.tests

    def file_to_read(self, path: str) -> str:
        if os.path.basename(path) in self._file_names:
            copy = self.counterpart(os.path.realpath(path))
            if copy and self._is_tracked(copy):
                return copy
        return path


def _ending(name: str, file: str) -> str:
    """How the path of this module ends, under whichever folder it is imported from."""
    parts = name.split(".")
    base = os.path.basename(file)
    return os.path.join(os.sep, *(parts if base.startswith("__init__.") else parts[:-1]), base)


class _FailingLoader:
    """Fails when the module is loaded, so that to ask whether it exists is no error."""

    def __init__(self, origins: Origins, error: ImportError) -> None:
        self._origins, self._error = origins, error

    def create_module(self, _: object) -> NoReturn:
        if not isinstance(self._error, ModuleNotFoundError):
            # Through the log too, since a benchmark may catch the error and time something else.
            self._origins.record(REFUSED, str(self._error))
        raise self._error

    exec_module = create_module


def _watch_loaded_sources(origins: Origins) -> None:
    """Covers files that are loaded by path, with no finder asked."""
    usual, own_folder = SourceFileLoader.get_code, origins.folder

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if not name or name.partition(".")[0] not in OWN_PACKAGES:
            loader.path = origins.file_to_read(loader.path)
        if origins.is_in_suite(loader.path) and not origins.is_working_tree:
            from .missing_names import compile_with_gaps

            if origins.is_in_suite(os.path.realpath(loader.path)):  # not a linked harness
                return compile_with_gaps(loader.get_data(loader.path), loader.path)
        if not (sys.dont_write_bytecode and _is_under(os.path.realpath(loader.path), own_folder)):
            return usual(loader, name)
        # Our export is temporary, and each class's process would compile it again.
        sys.dont_write_bytecode = False
        try:
            return usual(loader, name)
        finally:
            sys.dont_write_bytecode = True

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def start(rules: dict[str, Any]) -> None:
    """Called by the `sitecustomize` that is written for each revision, in place of any other."""
    own = os.path.dirname(sys.modules["sitecustomize"].__file__ or "")
    theirs = PathFinder.find_spec("sitecustomize", [p for p in sys.path if p != own])
    try:
        if theirs and theirs.loader:
            theirs.loader.exec_module(sys.modules["sitecustomize"])
    finally:
        origins = Origins(rules)
        copies = [origins.counterpart(os.path.realpath(entry)) for entry in sys.path]
        pairs = zip(copies, sys.path, strict=True)
        moved = [copy if copy and os.path.isdir(copy) else entry for copy, entry in pairs]
        sys.path[:] = [*origins.roots, *moved]
        sys.meta_path.insert(0, origins)
        watch_reads(origins.file_to_read)
        _watch_loaded_sources(origins)
        origins.record(STARTED)
