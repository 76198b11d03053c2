"""Copies of a project at a commit, or as it stands, made without writing to its checkout."""

import functools
import hashlib
import itertools
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from reports.errors import UserError

LARGEST_COPY = 8 << 20  # bytes; a larger file is data, and is linked instead
SOURCE_SUFFIXES = (".py", ".cu", ".cuh", ".toml")
# For an index of our own, whose files must all be written and compared.
_TRUST_NOTHING = [
    word
    for key in ("splitIndex", "sparseCheckout", "ignoreStat", "fsmonitor")
    for word in ("-c", f"core.{key}=false")
]


class MissingSubmoduleError(UserError):
    pass


@dataclass(frozen=True)
class Revision:
    commit: str
    date: int  # milliseconds since 1970, as asv stores it
    subject: str = ""
    parents: tuple[str, ...] = ()
    label: str | None = None  # set if `commit` is made up
    tree: str | None = None  # tells apart the contents that share a label

    @classmethod
    def throwaway(cls, label: str, tree: str, parents: tuple[str, ...] = ()) -> "Revision":
        """asv files results by commit, so code that has none gets an id derived from its label."""
        commit = hashlib.sha256(label.encode()).hexdigest()[:40]
        subject = "Uncommitted changes" if parents else ""
        return cls(commit, int(time.time() * 1000), subject, parents, label, tree)

    @property
    def name(self) -> str:
        if self.label and self.parents:
            return f"{self.parents[0][:8]}-dirty"
        return self.label or self.commit[:8]


def git(folder: Path, *args: str, index: Path | None = None) -> str:
    env = {**os.environ, "GIT_OPTIONAL_LOCKS": "0"}  # or `git status` would rewrite the index
    if index:
        env["GIT_INDEX_FILE"] = str(index)
    try:
        done = subprocess.run(["git", "-C", folder, *args], capture_output=True, env=env)
    except FileNotFoundError:
        raise UserError("git is not installed") from None
    if done.returncode:
        raise UserError(f"git: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout)


def find_repository(project: Path) -> Path:
    """The checkout that tracks `project`. Raises UserError, saying why, if there is none."""
    top = Path(git(project, "rev-parse", "--show-toplevel").rstrip("\n"))
    try:
        git(top, "rev-parse", "--verify", "HEAD")
    except UserError:
        raise UserError(f"{top} has no commits yet") from None
    if project != top and not git(project, "ls-files"):
        raise UserError(f"git tracks nothing in {project}")
    return top


def list_revisions(repo: Path, spec: str) -> list[Revision]:
    """One commit, or the first parents in a range such as A..B or B^!, oldest first."""
    is_range = ".." in spec or spec.endswith("^!")
    walk = ["--first-parent", "--reverse"] if is_range else ["--max-count=1"]
    target = spec if is_range else f"{spec}^{{commit}}"
    form = "--format=%H%x00%ct%x00%P%x00%s"
    try:
        text = git(
            repo, "log", "--no-show-signature", form, *walk, "--end-of-options", target, "--"
        )
    except UserError:
        problem = f"{spec!r} is not a commit or a range of commits in {repo}"
        raise UserError(problem + _why_short(repo, spec)) from None
    fields = [line.split("\0") for line in text.split("\n") if line]
    if not fields:
        raise UserError(f"the range {spec!r} holds no commits")
    return [
        Revision(commit, 1000 * int(date), subject, tuple(parents.split()))
        for commit, date, parents, subject in fields
    ]


def _why_short(repo: Path, spec: str) -> str:
    if git(repo, "rev-parse", "--is-shallow-repository").strip() == "true":
        return ", which is a shallow clone; `git fetch --unshallow` gets the rest"
    if "~" in spec:
        count = git(repo, "rev-list", "--count", "--first-parent", "HEAD").strip()
        return f", whose first commit is HEAD~{int(count) - 1}"
    return ""


def export(repo: Path, commit: str, target: Path) -> list[str]:
    """Write a commit's files to `target`. Returns the submodules that were never fetched."""
    common = repo / git(repo, "rev-parse", "--git-common-dir").rstrip("\n")
    own = Path(git(repo, "rev-parse", "--absolute-git-dir").rstrip("\n"))
    unfetched = []

    @functools.cache
    def stores() -> list[Path]:
        # A submodule may have had another path, name or address at the commit.
        kept = (_git_folders(folder / "modules") for folder in {common.resolve(), own})
        return [*itertools.chain(*kept), *(path / ".git" for path in _checked_out(repo))]

    def write(store: Path, commit: str, inside: Path) -> None:
        folder = target / inside
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="lookback-") as scratch:
            place = f"--git-dir={store}", f"--work-tree={folder}"
            run = functools.partial(
                git, folder, *place, *_TRUST_NOTHING, index=Path(scratch, "index")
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


def _checked_out(repo: Path) -> Iterator[Path]:
    for path in _submodules(git(repo, "ls-files", "--stage", "-z")):
        if (repo / path / ".git").exists():
            yield repo / path
            yield from _checked_out(repo / path)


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


def snapshot(repo: Path, target: Path, outputs: Sequence[Path]) -> Revision:
    """Copy the working tree, so that an edit during a run cannot change what is measured."""
    (head,) = list_revisions(repo, "HEAD")
    tracked = _names(repo, outputs, "ls-files", "--recurse-submodules")
    untracked = _names(repo, outputs, "ls-files", "--others", "--exclude-standard")
    files = sorted({*tracked, *untracked})
    copy_files(repo, files, target)
    if not untracked and not has_edits(repo, outputs):
        return head
    tree = _fingerprint(target, (target / name for name in files))
    return Revision.throwaway(f"{head.commit}-dirty", tree, (head.commit,))


def has_edits(repo: Path, outputs: Sequence[Path]) -> bool:
    """Whether a tracked file differs from HEAD's, in a submodule too."""
    return any(_is_edited(part, outputs) for part in (repo, *_checked_out(repo)))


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
        git(repo, *_TRUST_NOTHING, "read-tree", "HEAD", index=index)
        changed = _names(repo, outputs, *_TRUST_NOTHING, *status, skip=3, index=index)
    # A sparse checkout leaves files out, which is no edit.
    is_sparse = "true" in git(repo, "config", "--bool", "--default=false", "core.sparseCheckout")
    return any(not is_sparse or os.path.lexists(repo / name) for name in changed)


def ignored_files(repo: Path, outputs: Sequence[Path]) -> list[str]:
    """A folder that is ignored whole is one entry."""
    listing = "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
    return sorted(
        str((part / name).relative_to(repo))
        for part in (repo, *_checked_out(repo))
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


def files_and_links(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(str(path.relative_to(folder)) for path in paths)


def files_outside_git(folder: Path) -> list[Path]:
    """All but those in hidden folders, virtual environments and caches."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if _may_hold_source(Path(parent, name))]
        files += [Path(parent, name) for name in names]
    return sorted(files)


def fingerprint_sources(folder: Path) -> str:
    """A hash of the source files in a folder that git does not know."""
    files = files_outside_git(folder)
    return _fingerprint(folder, (path for path in files if path.name.endswith(SOURCE_SUFFIXES)))


def _may_hold_source(folder: Path) -> bool:
    generated = folder.name.startswith(".") or folder.name == "__pycache__"
    return not generated and not (folder / "pyvenv.cfg").exists()


def copy_files(source: Path, names: Iterable[str | Path], target: Path) -> None:
    """A link that stays within `source` leads to the same place in `target`."""
    target.mkdir(exist_ok=True)
    for name in names:
        original, copy = source / name, target / name
        if os.path.lexists(copy) or not os.path.lexists(original):
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        if original.is_symlink():
            end = Path(os.path.normpath(original.parent / original.readlink()))
            copy.symlink_to(
                os.path.relpath(end, original.parent) if end.is_relative_to(source) else end
            )
        elif original.is_file() and original.stat().st_size <= LARGEST_COPY:
            shutil.copy(original, copy)
        else:
            copy.symlink_to(original)


def _fingerprint(root: Path, files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in filter(Path.is_file, files):
        stat = path.stat()
        digest.update(os.fsencode(f"{path.relative_to(root)}\0{stat.st_size}\0"))
        is_large = stat.st_size > LARGEST_COPY and path.is_symlink()
        digest.update(b"%d" % stat.st_mtime_ns if is_large else path.read_bytes())
    return digest.hexdigest()[:16]
