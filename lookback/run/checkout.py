"""Copies of a project at a commit, or as it stands, made without writing to its checkout."""

import hashlib
import os
import shutil
import subprocess
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from reports.errors import UserError

LARGEST_COPY = 8 << 20  # bytes; a larger file is data, and is linked instead
SOURCE_SUFFIXES = (".py", ".cu", ".cuh", ".toml")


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


def export(repo: Path, commit: str, target: Path) -> None:
    """Write a commit's files to `target`, submodules included where they have been fetched."""
    target.mkdir(parents=True, exist_ok=True)
    index = target.with_name(f".{target.name}.index")
    git(repo, "-c", "core.splitIndex=false", "read-tree", commit, index=index)
    git(repo, "checkout-index", "--all", f"--prefix={target}/", index=index)
    entries = git(repo, "ls-files", "--stage", "-z", index=index).split("\0")
    index.unlink()
    for entry in entries:
        details, _, path = entry.partition("\t")
        if details.startswith("160000") and (repo / path / ".git").exists():
            export(repo / path, details.split()[1], target / path)


def snapshot(repo: Path, target: Path, outputs: Sequence[Path]) -> Revision:
    """Copy the working tree, so that an edit during a run cannot change what is measured."""
    names = partial(_names, repo, outputs)
    (head,) = list_revisions(repo, "HEAD")
    files, untracked = unignored_files(repo, outputs)
    # Ignored files are often built in place and imported.
    ignored = names("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    target.mkdir()
    for name in files:
        _mirror(repo / name, target / name, copy=True)
    for name in ignored:
        _mirror(repo / name, target / name, copy=False)

    changed = names("status", "--porcelain", "--no-renames", "--untracked-files=no", skip=3)
    if not untracked and not changed:
        return head
    tree = _fingerprint(target, (target / name for name in files))
    return Revision.throwaway(f"{head.commit}-dirty", tree, (head.commit,))


def unignored_files(repo: Path, outputs: Sequence[Path]) -> tuple[list[str], list[str]]:
    """All of them, and the untracked ones among them."""
    tracked = _names(repo, outputs, "ls-files", "--recurse-submodules")
    untracked = _names(repo, outputs, "ls-files", "--others", "--exclude-standard")
    return sorted({*tracked, *untracked}), untracked


def _names(repo: Path, outputs: Sequence[Path], *args: str, skip: int = 0) -> list[str]:
    def is_output(name: str) -> bool:
        generated = {".asv", "__pycache__"} & set(Path(name).parts)
        return bool(generated) or any((repo / name).is_relative_to(path) for path in outputs)

    entries = [entry[skip:] for entry in git(repo, *args, "-z").split("\0")]
    return [name for name in entries if name and not is_output(name)]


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


def _mirror(source: Path, target: Path, *, copy: bool) -> None:
    if os.path.lexists(target) or not source.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if copy and source.is_file() and source.stat().st_size <= LARGEST_COPY:
        shutil.copy(source, target)
    else:
        target.symlink_to(source)


def _fingerprint(root: Path, files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in filter(Path.is_file, files):
        stat = path.stat()
        digest.update(os.fsencode(f"{path.relative_to(root)}\0{stat.st_size}\0"))
        digest.update(b"%d" % stat.st_mtime_ns if path.is_symlink() else path.read_bytes())
    return digest.hexdigest()[:16]
