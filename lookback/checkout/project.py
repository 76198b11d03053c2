"""The project being measured, as found on this machine."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from lookback_bench.harness.errors import UserError
from lookback_bench.harness.probe import ON_WINDOWS
from reports.settings import read_settings, settings_file

from ..system import installation
from .build import BuildError
from .config import (
    DEFAULT_RESULTS,
    choose_variables,
    configs_below,
    find_config,
    load_config,
    matrix_variables,
)
from .export import MissingSubmoduleError, export
from .files import copy_files, files_and_links, files_outside_git, fingerprint_sources
from .ignored import IgnoredFiles, is_compiled
from .index import read_index, stored_axes
from .pytest_files import has_benchmarks, project_folder
from .remote import is_remote, other_repository
from .revisions import Revision, find_repository, list_revisions
from .sources import Sources
from .working_tree import ignored_files, snapshot


class Project(Sources):
    """The nearest asv project above `start`, or else its pytest suite, or else Lookback's own."""

    def __init__(self, start: Path, outputs: Sequence[Path], scratch: Path) -> None:
        from asv.config import Config

        super().__init__(scratch)
        self.repo: Path | None = None
        self.notes: list[str] = []
        file = find_config(start)
        self.root = file.parent if file else start
        self.config = load_config(file) if file else Config()
        if file:
            self._open_configured(file, outputs)
            self._read_options()
        elif has_benchmarks(project := project_folder(start)):
            self._open_tests(project, outputs)
            self._read_options()
        else:
            self._open_shipped()

    @classmethod
    @contextlib.contextmanager
    def open(cls, start: Path | None = None, outputs: Sequence[Path] = ()) -> Iterator["Project"]:
        """`outputs` are folders that the run writes, which do not make the tree dirty."""
        if sys.platform == "win32":
            raise UserError(ON_WINDOWS)
        start = (start or Path.cwd()).resolve()
        with tempfile.TemporaryDirectory(prefix="lookback-") as scratch:
            yield cls(start, [path.resolve() for path in outputs], Path(scratch))

    def _open_shipped(self) -> None:
        advice = "`lookback init` starts yours"
        with contextlib.suppress(UserError):
            if below := [
                str(file.parent.relative_to(self.root)) for file in configs_below(self.root)
            ]:
                advice = f"To use yours, run this in {' or '.join(below)}"
        self._no_repo = f"an asv.conf.json in or above {self.root}, or pytest benchmarks. {advice}"
        self.notes.append(f"No asv.conf.json: measuring Lookback's own suite. {advice}.")
        home, self.tree = installation.HOME, self._scratch / "working-tree"
        self.files = _names(files_outside_git(home / "primitives"), home)
        copy_files(home, self.files, self.tree)
        tree = fingerprint_sources(home / "primitives")
        self.working_tree = Revision.throwaway(installation.own_version(), tree)
        self.suite = self._scratch / "lookback_bench"
        self.suite.symlink_to(installation.shipped_suite())

    def _open_tests(self, project: Path, outputs: Sequence[Path]) -> None:
        self.root, self.layout.is_pytest = project, True
        self._open_source(project, [project / DEFAULT_RESULTS, *outputs])
        self.layout.subfolder = str(project.relative_to(self.repo or project))
        self.suite = self.tree / self.layout.subfolder
        for folder in (project / DEFAULT_RESULTS, *outputs):
            self.layout.axes |= stored_axes(read_index(folder))

    def _open_configured(self, file: Path, outputs: Sequence[Path]) -> None:
        config = self.config
        self.suite = (self.root / config.benchmark_dir).resolve()
        if not (self.suite / "__init__.py").is_file():
            raise UserError(f"{file} gives {self.suite} as benchmark_dir, which has no __init__.py")
        is_url = is_remote(self.root, config.repo)
        named = other_repository(self.root, config) if is_url else self.root / config.repo
        source = (named or self.root).resolve()
        asv_outputs = [DEFAULT_RESULTS, config.results_dir, config.html_dir, config.env_dir]
        self._open_source(source, [self.root / path for path in (*outputs, *asv_outputs)])
        # The URL is this checkout's. A monorepo may hold several whole projects.
        is_whole = any((source / name).is_file() for name in ("pyproject.toml", "setup.py"))
        if self.repo and not named and (config.repo_subdir or not is_whole):
            source = self.repo
        top = self.repo or source
        project = Path(os.path.normpath(source / config.repo_subdir))
        if not project.is_dir() or not project.is_relative_to(top):
            raise UserError(f"{file} gives {project} as repo_subdir, which is no folder of {top}")
        self.layout.subfolder = str(project.relative_to(top))
        if not named and self.root != project:
            self.layout.more_roots = [str(self.root.relative_to(top))]

    def _open_source(self, source: Path, outputs: Sequence[Path]) -> None:
        # A folder that holds the project itself cannot be left out as mere output.
        written = [path for path in map(Path.resolve, outputs) if not source.is_relative_to(path)]
        try:
            self.repo = find_repository(source)
        except UserError as error:
            self._no_repo = f"a git repository: {error}"
            self._open_folder(source, written)
            if any((folder / ".git").exists() for folder in (source, *source.parents)):
                self.notes.append(f"The results will belong to no commit: {error}")
        else:
            self._open_repository(self.repo, written)
        top = self.repo or source
        self.layout.checkout = str(top)
        self.layout.libraries = [str(top / name) for name in self.ignored.libraries]

    def _open_folder(self, source: Path, written: list[Path]) -> None:
        found = files_outside_git(source)
        own = [path for path in found if not any(map(path.is_relative_to, written))]
        self.tree, self.files = source, _names(own, source)
        folders = {source, *(path.parent for path in own)}
        unlisted = (path for folder in folders for path in folder.iterdir() if path.is_dir())
        linked = [path for path in unlisted if path.is_symlink() or path.name.startswith(".")]
        self.ignored = IgnoredFiles(source, data=[path.relative_to(source) for path in linked])
        label = installation.project_version(source) or "unversioned"
        self.working_tree = Revision.throwaway(label, fingerprint_sources(source))

    def _open_repository(self, repo: Path, written: list[Path]) -> None:
        self.tree = self._scratch / "working-tree"
        self.working_tree = snapshot(repo, self.tree, written)
        self.files = files_and_links(self.tree)
        self.ignored = IgnoredFiles.sort(repo, ignored_files(repo, written))
        if not self.layout.is_pytest and self.suite.is_relative_to(repo):
            inside = self.suite.relative_to(repo)
            # All of the suite, even what git ignores of it, but nothing compiled from the project.
            ignored = [*self.ignored.code, *self.ignored.data, *self.ignored.versions]
            own = [n for n in ignored if n.is_relative_to(inside) and not is_compiled(n.name)]
            copy_files(repo, own, self.tree)
            self.suite = self.tree / inside

    def _read_options(self) -> None:
        for_build = matrix_variables(self.config, "env")
        listed = for_build | matrix_variables(self.config, "env_nobuild")
        chosen = self.layout.variables = choose_variables(listed)
        self.layout.build_variables = {name: chosen[name] for name in for_build}
        self.layout.variant = [name for name in listed if chosen[name] != listed[name][0]]
        self.notes += [
            f"Measuring with {name} {'unset' if value is None else f'set to {value!r}'}. For "
            "another of the values in asv.conf.json, set it before you run Lookback."
            for name, value in chosen.items()
            if len(listed[name]) > 1
        ]
        if settings := settings_file(self.root):
            self.layout.build = list(read_settings(settings).build)

    def revisions(self, spec: str) -> list[Revision]:
        if self.repo is None:
            raise UserError(f"cannot measure {spec!r} without {self._no_repo}")
        return list_revisions(self.repo, spec)

    def revision(self, name: str) -> Revision:
        """One commit, or for `.` the working tree."""
        if ".." in name:
            raise UserError(f"{name!r} is a range, where one commit is needed")
        return self.working_tree if name == "." else self.revisions(name)[0]

    def export(self, revision: Revision, target: Path) -> list[str]:
        assert self.repo is not None
        try:
            unfetched = export(self.repo, revision.commit, target)
        except MissingSubmoduleError as error:
            raise BuildError(f"cannot export {revision.name}: {error}") from None
        remedy = "`git submodule update --init` at that commit fetches it"
        return [f"The submodule {path} is left out: {remedy}." for path in unfetched]


def _names(paths: list[Path], top: Path) -> list[str]:
    return [str(path.relative_to(top)) for path in paths]
