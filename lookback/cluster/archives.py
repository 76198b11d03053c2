"""What a worker is sent, since it shares no disk with the client, and how it reads that."""

import dataclasses
import io
import os
import tarfile
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from lookback_bench.harness.errors import UserError
from reports import text

from ..checkout.files import files_and_links, files_outside_git
from ..checkout.ignored import IgnoredFiles
from ..checkout.project import Project
from ..checkout.revisions import Revision
from ..checkout.sources import Layout, Sources
from ..system import installation

OWN_PACKAGES = ("lookback", "pytest_lookback", "reports")
LARGEST = 512 << 20  # bytes; the scheduler and the worker hold an archive in memory


def pack_project(project: Project) -> tuple[bytes, dict[str, Any]]:
    """The working tree, the suite and this Lookback, with a description for `UnpackedProject`.

    Lookback goes too, so that every worker measures by the same code whatever it has installed.
    """
    own = (path for name in OWN_PACKAGES for path in (installation.HOME / name).rglob("*.py"))
    files = _under("lookback", installation.HOME, own)
    files |= _folder("lookback/lookback_bench", installation.shipped_suite())
    files |= _under("working-tree", project.tree, (project.tree / name for name in project.files))
    ignored = project.ignored
    files |= {f"versions/{name}": ignored.checkout / name for name in ignored.versions}
    if project.suite.is_relative_to(project.tree):
        suite = str("working-tree" / project.suite.relative_to(project.tree))
    else:
        suite = f"suite/{project.suite.name}"
    files |= _folder(suite, project.suite)  # even if git ignores it
    description = {
        "config": vars(project.config),
        "suite": suite,
        "files": project.files,
        "layout": vars(project.layout),
        "working_tree": dataclasses.asdict(project.working_tree),
    }
    # An absolute link stands for a large file, or leads out of the project.
    outward = (n for n, p in files.items() if p.is_symlink() and p.readlink().is_absolute())
    files |= {name: files[name].resolve() for name in outward if files[name].is_file()}
    return _pack(files, "the working tree"), description


def pack_commit(project: Project, revision: Revision) -> tuple[bytes, list[str]]:
    """With the notes of its export."""
    if revision.commit == project.working_tree.commit:
        return _pack({}, revision.name), []
    with tempfile.TemporaryDirectory(prefix="lookback-") as folder:
        tree = Path(folder, "commit")
        notes = project.export(revision, tree)
        return _pack(_under("commit", tree, [tree, *tree.rglob("*")]), revision.name), notes


def _folder(name: str, folder: Path) -> dict[str, Path]:
    return _under(name, folder, files_outside_git(folder))


def _under(name: str, root: Path, paths: Iterable[Path]) -> dict[str, Path]:
    return {str(name / path.relative_to(root)): path for path in paths if os.path.lexists(path)}


def _pack(files: Mapping[str, Path], what: str) -> bytes:
    sizes = {name: path.stat().st_size for name, path in files.items() if path.is_file()}
    if (size := sum(sizes.values())) > LARGEST:
        largest = max(sizes, key=sizes.__getitem__).partition("/")[2]
        raise UserError(
            f"{what} holds {text.quantity(size, 'bytes')}, and workers are sent at most "
            f"{LARGEST >> 20} MiB. Its largest file is {largest}; keep data out of git, "
            "and have the benchmarks find it on each worker."
        )
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1) as tar:
        for name, path in files.items():
            tar.add(path, name, recursive=False)
    return archive.getvalue()


def revision_from(fields: Mapping[str, Any]) -> Revision:
    return Revision(**{**fields, "parents": tuple(fields["parents"])})


class UnpackedProject(Sources):
    """A project, and at most one commit of it, as unpacked in `folder`."""

    def __init__(self, folder: Path, description: Mapping[str, Any]) -> None:
        from asv.config import Config

        super().__init__(folder)
        self.config = Config()
        vars(self.config).update(description["config"])
        self.tree, self.suite = folder / "working-tree", folder / description["suite"]
        self.files, self.layout = description["files"], Layout(**description["layout"])
        self.working_tree = revision_from(description["working_tree"])
        self.ignored = IgnoredFiles.sort(folder / "versions", files_and_links(folder / "versions"))

    def export(self, revision: Revision, target: Path) -> list[str]:
        (self._scratch / "commit").rename(target)
        return []
