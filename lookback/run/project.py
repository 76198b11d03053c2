"""The project being measured: its asv configuration, and where to import each revision from."""

import abc
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from reports.errors import UserError

from . import checkout, installation
from .checkout import Revision

CONFIG_NAMES = ("asv.conf.json", "asv.conf.jsonc")
NATIVE_BUILD_FILES = ("CMakeLists.txt", "meson.build", "Cargo.toml")
EXPORTS_KEPT = 16


class BuildError(UserError):
    """One revision does not compile. Others may."""


class Sources(abc.ABC):
    """A suite, and the code that it measures at each revision."""

    config: Any
    suite: Path
    working_tree: Revision
    tree: Path  # holds the working tree's files
    subfolder: Path  # where the project lies in a tree

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._paths: dict[str, list[Path]] = {}
        # Packages are reached through links: their real parent may hold a different revision.
        self._links = scratch / "links"
        self._links.mkdir()
        (self._links / "lookback_bench").symlink_to(installation.shipped_suite())

    @abc.abstractmethod
    def export(self, revision: Revision, target: Path) -> None:
        """Write a commit's files to `target`."""

    def _use_suite(self, suite: Path) -> None:
        self.suite, self.config.benchmark_dir = suite, str(suite)
        if suite.name != "lookback_bench":
            (self._links / suite.name).symlink_to(suite)

    def python_path(self, revision: Revision) -> str:
        """The PYTHONPATH under which the suite imports this revision of the project."""
        if revision.commit not in self._paths:
            self._paths[revision.commit] = self._prepare(revision)
        folders = [self._links, *self._paths[revision.commit]]
        inherited = [os.environ.get(name, "") for name in ("ASV_PYTHONPATH", "PYTHONPATH")]
        entries = [os.path.abspath(e) for value in inherited for e in value.split(os.pathsep) if e]
        return os.pathsep.join([*map(str, folders), *entries])

    def _prepare(self, revision: Revision) -> list[Path]:
        folder = self._scratch / revision.commit
        current = self.tree / self.subfolder
        if revision.commit == self.working_tree.commit:
            project = current
        else:
            self._drop_oldest_export()
            shutil.rmtree(folder, ignore_errors=True)  # left by a build that failed
            self.export(revision, folder / "tree")
            project = folder / "tree" / self.subfolder
        paths = [project / "src", project]
        if _needs_compiling(project):
            paths = [_build(project, folder / "built", revision)]
        if project == current:
            return paths
        return [*paths, _hide_absent([current / "src", current], paths, folder / "absent")]

    def _drop_oldest_export(self) -> None:
        exports = [commit for commit in self._paths if commit != self.working_tree.commit]
        if len(exports) >= EXPORTS_KEPT:
            del self._paths[exports[0]]
            shutil.rmtree(self._scratch / exports[0])


class Project(Sources):
    """The nearest asv project above `start`, or else Lookback's own installed primitives."""

    def __init__(self, start: Path, outputs: Sequence[Path], scratch: Path) -> None:
        from asv.config import Config

        super().__init__(scratch)
        self.repo: Path | None = None
        self._written: list[Path] = []
        file = find_config(start)
        self.root = file.parent if file else start
        self.results_dir = self.root / ".asv" / "results"
        self.config = load_config(file) if file else Config()
        if file:
            self._open_configured(file, outputs)
        else:
            self._open_shipped()

    @classmethod
    @contextlib.contextmanager
    def open(cls, start: Path | None = None, outputs: Sequence[Path] = ()) -> Iterator["Project"]:
        """`outputs` are folders that the run writes, which do not make the tree dirty."""
        start = (start or Path.cwd()).resolve()
        with tempfile.TemporaryDirectory(prefix="lookback-") as scratch:
            yield cls(start, [path.resolve() for path in outputs], Path(scratch))

    def _open_shipped(self) -> None:
        self._no_repo = f"an asv.conf.json in or above {self.root}; `lookback init` writes one"
        self.tree, self.subfolder = self._scratch / "working-tree", Path()
        primitives = installation.HOME / "primitives"
        for path in checkout.files_outside_git(primitives):
            copy = self.tree / path.relative_to(installation.HOME)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        tree = checkout.fingerprint_sources(primitives)
        self.working_tree = Revision.throwaway(installation.own_version(), tree)
        self._use_suite(self._links / "lookback_bench")

    def _open_configured(self, file: Path, outputs: Sequence[Path]) -> None:
        config = self.config
        suite = (self.root / config.benchmark_dir).resolve()
        if not (suite / "__init__.py").is_file():
            raise UserError(f"{file} gives {suite} as benchmark_dir, which has no __init__.py")
        named = self.root / config.repo  # may be a URL, and is then taken to be this checkout's
        source = (named if named.is_dir() else self.root).resolve()
        asv_outputs = [config.results_dir, config.html_dir, config.env_dir]
        written = [(self.root / path).resolve() for path in (*outputs, *asv_outputs)]
        # A folder that holds the project itself cannot be left out as mere output.
        self._written = [path for path in written if not source.is_relative_to(path)]
        try:
            self.repo = checkout.find_repository(source)
        except UserError as error:
            self._no_repo = f"a git repository: {error}"
            self.tree, self.subfolder = source, Path(config.repo_subdir)
            label = installation.project_version(source) or "unversioned"
            self.working_tree = Revision.throwaway(label, checkout.fingerprint_sources(source))
        else:
            self.tree = self._scratch / "working-tree"
            self.subfolder = source.relative_to(self.repo) / config.repo_subdir
            self.working_tree = checkout.snapshot(self.repo, self.tree, self._written)
            if suite.is_relative_to(self.repo):
                suite = self.tree / suite.relative_to(self.repo)
        self._use_suite(suite)

    def revisions(self, spec: str) -> list[Revision]:
        if self.repo is None:
            raise UserError(f"cannot measure {spec!r} without {self._no_repo}")
        return checkout.list_revisions(self.repo, spec)

    def export(self, revision: Revision, target: Path) -> None:
        assert self.repo is not None
        checkout.export(self.repo, revision.commit, target)

    def files(self) -> list[Path]:
        """What in `tree` is the project's own: neither ignored nor written by a run."""
        if self.repo:
            names, _ = checkout.unignored_files(self.repo, self._written)
            return [self.tree / name for name in names]
        files = checkout.files_outside_git(self.tree)
        return [path for path in files if not any(map(path.is_relative_to, self._written))]


def find_config(start: Path) -> Path | None:
    files = (folder / name for folder in (start, *start.parents) for name in CONFIG_NAMES)
    return next(filter(Path.is_file, files), None)


def load_config(file: Path) -> Any:
    from asv import util
    from asv.config import Config

    try:
        config = Config.load(str(file))
    except TypeError:
        raise UserError(f'cannot use {file}: it must be an object with "version": 1') from None
    except (util.UserError, ValueError) as error:
        raise UserError(f"cannot use {file}: {error}") from None
    for key in ("repo", "repo_subdir", "benchmark_dir", "results_dir", "html_dir", "env_dir"):
        if not isinstance(getattr(config, key), str):
            raise UserError(f"cannot use {file}: {key} must be a string")
    return config


def _needs_compiling(project: Path) -> bool:
    setup, pyproject = project / "setup.py", project / "pyproject.toml"
    if setup.is_file() and b"ext_modules" in setup.read_bytes():
        return True
    native = any((project / name).is_file() for name in NATIVE_BUILD_FILES)
    return native and pyproject.is_file() and b"[build-system]" in pyproject.read_bytes()


def _build(project: Path, target: Path, revision: Revision) -> Path:
    """Build with what the environment has, since a run must need no network."""
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target"]
    command = [sys.executable, "-m", "pip", "install", *options, str(target), str(project)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        tail = "\n".join(done.stdout.strip().splitlines()[-20:])
        raise BuildError(f"cannot build {revision.name}:\n{tail}")
    return target


def _hide_absent(current: list[Path], exported: list[Path], stubs: Path) -> Path:
    """Stop an installed copy of the project from standing in for a package that a commit lacks."""

    def modules(folders: list[Path]) -> set[str]:
        files = {path.stem for folder in folders for path in folder.glob("*.py")}
        return files | {p.parent.name for folder in folders for p in folder.glob("*/__init__.py")}

    stubs.mkdir()
    for name in modules(current) - modules(exported) - sys.stdlib_module_names:
        message = f"this commit has no {name}"
        (stubs / f"{name}.py").write_text(f"raise ModuleNotFoundError({message!r}, name={name!r})")
    return stubs
