"""The project being measured: its asv configuration, and where to import each revision from."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import UserError
from . import checkout, installation
from .checkout import Revision

CONFIG_NAMES = ("asv.conf.json", "asv.conf.jsonc")
NATIVE_BUILD_FILES = ("CMakeLists.txt", "meson.build", "Cargo.toml")
EXPORTS_KEPT = 16


class BuildError(UserError):
    """One revision does not compile. Others may."""


class Project:
    """The nearest asv project above `start`, or else Lookback's own installed primitives."""

    def __init__(self, start: Path, outputs: Sequence[Path], scratch: Path) -> None:
        from asv.config import Config

        self._scratch = scratch
        self._paths: dict[str, list[Path]] = {}
        self.repo: Path | None = None
        # Packages are reached through links: their real parent may hold a different revision.
        self._links = scratch / "links"
        self._links.mkdir()
        (self._links / "lookback_bench").symlink_to(installation.shipped_suite())

        file = find_config(start)
        self.root = file.parent if file else start
        self.config: Any = load_config(file) if file else Config()
        if file:
            self._open_configured(file, outputs)
        else:
            self._open_shipped()
        self.config.benchmark_dir = str(self.suite)

    def _open_shipped(self) -> None:
        self.suite = self._links / "lookback_bench"
        self._no_repo = f"there is no asv.conf.json in or above {self.root}"
        primitives = installation.HOME / "primitives"
        (self._links / "primitives").symlink_to(primitives)
        tree = checkout.fingerprint_sources(primitives)
        self.working_tree = Revision.throwaway(installation.own_version(), tree)
        self._paths[self.working_tree.commit] = []

    def _open_configured(self, file: Path, outputs: Sequence[Path]) -> None:
        config = self.config
        self.suite = (self.root / config.benchmark_dir).resolve()
        if not (self.suite / "__init__.py").is_file():
            raise UserError(f"{file} gives {self.suite} as benchmark_dir, which has no __init__.py")
        named = self.root / config.repo  # may be a URL, and is then taken to be this checkout's
        source = (named if named.is_dir() else self.root).resolve()
        try:
            self.repo = checkout.find_repository(source)
        except UserError as error:
            self._no_repo = str(error)
            self._tree, self._subfolder = source, Path(config.repo_subdir)
            label = installation.project_version(source) or "unversioned"
            self.working_tree = Revision.throwaway(label, checkout.fingerprint_sources(source))
        else:
            self._tree = self._scratch / "working-tree"
            self._subfolder = source.relative_to(self.repo) / config.repo_subdir
            asv_outputs = [config.results_dir, config.html_dir, config.env_dir]
            written = [(self.root / path).resolve() for path in (*outputs, *asv_outputs)]
            # A folder that holds the project itself cannot be left out as mere output.
            written = [path for path in written if not source.is_relative_to(path)]
            self.working_tree = checkout.snapshot(self.repo, self._tree, written)
            if self.suite.is_relative_to(self.repo):
                self.suite = self._tree / self.suite.relative_to(self.repo)
        if self.suite.name != "lookback_bench":
            (self._links / self.suite.name).symlink_to(self.suite)

    def revisions(self, spec: str) -> list[Revision]:
        if self.repo is None:
            raise UserError(f"cannot measure {spec!r} without a git repository: {self._no_repo}")
        return checkout.list_revisions(self.repo, spec)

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
        current = self._tree / self._subfolder
        if revision.commit == self.working_tree.commit:
            project = current
        else:
            assert self.repo is not None
            self._drop_oldest_export()
            shutil.rmtree(folder, ignore_errors=True)  # left by a build that failed
            checkout.export(self.repo, revision.commit, folder / "tree")
            project = folder / "tree" / self._subfolder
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


def find_config(start: Path) -> Path | None:
    files = (folder / name for folder in (start, *start.parents) for name in CONFIG_NAMES)
    return next(filter(Path.is_file, files), None)


def load_config(file: Path) -> Any:
    from asv import util
    from asv.config import Config

    try:
        config = Config.load(str(file))
    except (util.UserError, ValueError, TypeError) as error:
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
