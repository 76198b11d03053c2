"""Commits, and the stand-ins for code that has none."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path

from lookback_bench.harness.errors import UserError
from lookback_bench.harness.git import git, top_of


@dataclass(frozen=True)
class Revision:
    commit: str
    date: int  # milliseconds since 1970, as asv stores it
    subject: str = ""
    parents: tuple[str, ...] = ()
    label: str | None = None  # set if `commit` is made up
    tree: str | None = None  # tells apart the contents that share a label
    url: str = ""  # of its page, if a tool's file gave one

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


def find_repository(project: Path) -> Path:
    """The checkout that tracks `project`. Raises UserError, saying why, if there is none."""
    top = top_of(project)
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
