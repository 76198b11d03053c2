"""The project as it stands: whether it is edited, and a copy of it."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from lookback_bench.harness.git import git

from .export import TRUST_NOTHING, checked_out
from .files import copy_files, fingerprint
from .revisions import Revision, list_revisions


def snapshot(repo: Path, target: Path, outputs: Sequence[Path]) -> Revision:
    """Copy the working tree, so that an edit during a run cannot change what is measured."""
    (head,) = list_revisions(repo, "HEAD")
    tracked = _names(repo, outputs, "ls-files", "--recurse-submodules")
    untracked = _names(repo, outputs, "ls-files", "--others", "--exclude-standard")
    files = sorted({*tracked, *untracked})
    copy_files(repo, files, target)
    if not untracked and not has_edits(repo, outputs):
        return head
    tree = fingerprint(target, (target / name for name in files))
    return Revision.throwaway(f"{head.commit}-dirty", tree, (head.commit,))


def has_edits(repo: Path, outputs: Sequence[Path]) -> bool:
    """Whether a tracked file differs from HEAD's, in a submodule too."""
    return any(_is_edited(part, outputs) for part in (repo, *checked_out(repo)))


def _is_edited(repo: Path, outputs: Sequence[Path]) -> bool:
    status = "status", "--porcelain", "--no-renames", "--untracked-files=no"
    if _names(repo, outputs, *status, "--ignore-submodules=untracked", skip=3):
        return True
    # `git status` does not look at files that are marked assume-unchanged or skip-worktree.
    marked = {e[2:] for e in git(repo, "ls-files", "-v", "-z").split("\0") if e and e[0] != "H"}
    if not marked:
        return False
    with tempfile.TemporaryDirectory(prefix="lookback-") as scratch:
        index = Path(scratch, "index")
        git(repo, *TRUST_NOTHING, "read-tree", "HEAD", index=index)
        changed = _names(repo, outputs, *TRUST_NOTHING, *status, skip=3, index=index)
    # A sparse checkout leaves files out, which is no edit.
    is_sparse = "true" in git(repo, "config", "--bool", "--default=false", "core.sparseCheckout")
    return any(not is_sparse or os.path.lexists(repo / name) for name in changed)


def ignored_files(repo: Path, outputs: Sequence[Path]) -> list[str]:
    """A folder that is ignored whole is one entry."""
    listing = "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
    return sorted(
        str((part / name).relative_to(repo))
        for part in (repo, *checked_out(repo))
        for name in _names(part, outputs, *listing)
    )


def _names(
    repo: Path, outputs: Sequence[Path], *args: str, skip: int = 0, index: Path | None = None
) -> list[str]:
    def is_output(name: str) -> bool:
        generated = {".asv", "__pycache__"} & set(Path(name).parts)
        return bool(generated) or any((repo / name).is_relative_to(path) for path in outputs)

    entries = [entry[skip:] for entry in git(repo, *args, "-z", index=index).split("\0")]
    return [name for name in entries if name and not is_output(name)]
