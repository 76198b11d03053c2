"""Files that git ignores. Commits may share the data among them, but not what was built."""

import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from lookback_bench.harness.sources import is_version_file

#: Sources that a benchmark may compile while it runs.
KERNEL_SOURCE = re.compile(r"\.(cu|cuh|ptx|cl|c|cc|cpp|cxx|h|hpp)$")
_COMPILED = re.compile(r"\.(a|o|cubin|fatbin|ltoir|so(\.\d+)*)$")
# A folder with more is a data set and is linked whole. Others are made afresh for each commit,
# so that what one commit compiles into them does not reach the next.
_MOST_LINKS = 1000


def is_compiled(name: str) -> bool:
    return bool(_COMPILED.search(name))


def _is_code(name: str) -> bool:
    return name.endswith(".py") or is_compiled(name) or bool(KERNEL_SOURCE.search(name))


@dataclass
class IgnoredFiles:
    """Paths from the top of `checkout`."""

    checkout: Path
    data: list[Path] = field(default_factory=list)
    code: list[Path] = field(default_factory=list)
    versions: list[Path] = field(default_factory=list)
    libraries: list[Path] = field(default_factory=list)  # environments and other projects' clones

    @classmethod
    def sort(cls, checkout: Path, names: Iterable[str]) -> "IgnoredFiles":
        ignored = cls(checkout)
        for name in names:
            ignored._add(Path(name))
        return ignored

    def _add(self, name: Path) -> None:
        path = self.checkout / name
        if any(map(name.is_relative_to, self.libraries)):  # git lists a folder, then its files
            return
        if not path.is_dir():
            if is_version_file(path.name):
                self.versions.append(name)
            elif _is_code(path.name) or (not path.suffix and os.access(path, os.X_OK)):
                self.code.append(name)
            else:
                self.data.append(name)
        elif _holds_libraries(path):
            self.libraries.append(name)
        elif path.is_symlink():
            self.data.append(name)
        elif path.name != "__pycache__" and os.access(path, os.R_OK | os.X_OK):
            data, others = len(self.data), len(self.code) + len(self.versions)
            children = os.listdir(path)
            if len(children) > _MOST_LINKS and not any(map(_is_code, children)):
                self.data.append(name)  # without a look at each of a million images
                return
            for child in sorted(children):
                self._add(name / child)
            only_data = others == len(self.code) + len(self.versions)
            if only_data and len(self.data) - data > _MOST_LINKS:
                self.data[data:] = [name]

    def copy_versions(self, tree: Path) -> None:
        """Only into packages that the tree has: a lone file would pass for the package."""
        for name in self.versions:
            if _is_free(tree, name) and (tree / name).parent.is_dir():
                shutil.copy(self.checkout / name, tree / name)

    def link(self, names: Iterable[Path], tree: Path) -> None:
        for name in names:
            if _is_free(tree, name):
                (tree / name).parent.mkdir(parents=True, exist_ok=True)
                (tree / name).symlink_to(self.checkout / name)


def _holds_libraries(folder: Path) -> bool:
    marks = ("pyvenv.cfg", "conda-meta", ".git")
    installed = folder.name == "node_modules" or any(folder.glob("*.dist-info"))
    return installed or any(os.path.exists(folder / mark) for mark in marks)


def _is_free(tree: Path, name: Path) -> bool:
    """A commit may hold a file on the way there, or a link that leads out of the tree."""
    target = tree / name
    nearest = next(parent for parent in target.parents if os.path.lexists(parent))
    inside = nearest.is_dir() and nearest.resolve().is_relative_to(tree)
    return inside and not os.path.lexists(target)
