"""A commit's files, with its submodules', written out without touching its checkout."""

import functools
import itertools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lookback_bench.harness.errors import UserError
from lookback_bench.harness.git import git

# For an index of our own, whose files must all be written and compared.
TRUST_NOTHING = [
    word
    for key in ("splitIndex", "sparseCheckout", "ignoreStat", "fsmonitor")
    for word in ("-c", f"core.{key}=false")
]


class MissingSubmoduleError(UserError):
    pass


def export(repo: Path, commit: str, target: Path) -> list[str]:
    """Write a commit's files to `target`. Returns the submodules that were never fetched."""
    common = repo / git(repo, "rev-parse", "--git-common-dir").rstrip("\n")
    own = Path(git(repo, "rev-parse", "--absolute-git-dir").rstrip("\n"))
    unfetched = []

    @functools.cache
    def stores() -> list[Path]:
        # A submodule may have had another path, name or address at the commit.
        kept = (_git_folders(folder / "modules") for folder in {common.resolve(), own})
        return [*itertools.chain(*kept), *(path / ".git" for path in checked_out(repo))]

    def write(store: Path, commit: str, inside: Path) -> None:
        folder = target / inside
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="lookback-") as scratch:
            place = f"--git-dir={store}", f"--work-tree={folder}"
            run = functools.partial(
                git, folder, *place, *TRUST_NOTHING, index=Path(scratch, "index")
            )
            run("read-tree", commit)
            run("checkout-index", "--all")
            pinned = _submodules(run("ls-files", "--stage", "-z"))
        for path, wanted in pinned.items():
            if found := next((s for s in stores() if _holds(s, wanted)), None):
                write(found, wanted, inside / path)
            elif (repo / inside / path / ".git").exists():
                raise MissingSubmoduleError(
                    f"the submodule {inside / path} lacks its commit {wanted[:8]}. "
                    f"Run `git fetch origin {wanted}` in it"
                )
            else:
                unfetched.append(str(inside / path))

    write(own, commit, Path())
    return unfetched


def _submodules(index: str) -> dict[str, str]:
    """The commit of each, by path, from the output of `ls-files --stage -z`."""
    entries = (entry.partition("\t") for entry in index.split("\0"))
    return {path: facts.split()[1] for facts, _, path in entries if facts.startswith("160000")}


def checked_out(repo: Path) -> Iterator[Path]:
    for path in _submodules(git(repo, "ls-files", "--stage", "-z")):
        if (repo / path / ".git").exists():
            yield repo / path
            yield from checked_out(repo / path)


def _git_folders(modules: Path) -> Iterator[Path]:
    for folder, inner, files in os.walk(modules):
        if "HEAD" in files:
            inner[:] = {"modules"} & set(inner)
            yield Path(folder)


def _holds(store: Path, commit: str) -> bool:
    try:
        git(store.parent, f"--git-dir={store}", "--work-tree=.", "cat-file", "-e", commit)
    except UserError:
        return False
    return True
