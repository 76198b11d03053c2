"""Put the measured commits in order: git's where it is known, else by date."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reports.analysis.ancestry import Ancestry, ancestors, find_ancestry
from reports.results.folder import Results, Source


@dataclass(frozen=True)
class Commit:
    id: str  # the hash, or the label of a throwaway commit
    date: int
    subject: str
    url: str | None
    parents: tuple[str, ...]  # git's own, where known
    previous: str | None  # the nearest measured ancestor
    throwaway: bool
    off_branch: bool  # on a branch that the checked-out one neither holds nor leads to

    @property
    def in_history(self) -> bool:
        return not (self.throwaway or self.off_branch)


def order_commits(
    results: Results, repo: Path | None = None, commit_url: str | None = None
) -> list[Commit]:
    """The commits that have values, oldest first. Throwaway ones follow their parent."""
    measured = [results.sources[i] for i in results.points["source"].unique()]
    sources = {s.commit: s for s in sorted(measured, key=lambda s: s.started)}
    real = [commit for commit, source in sources.items() if not source.throwaway]
    bases = [parent for s in sources.values() if s.throwaway for parent in s.parents]
    git = find_ancestry([*real, *bases], [repo] if repo else [results.path, Path()])
    parents = {s.commit: s.parents for s in measured if s.parents} | git.parents
    subjects = {s.commit: s.subject for s in measured if s.subject} | git.subjects
    side = _side_branches(git, real)
    prefix = commit_url or git.commit_url

    commits: list[Commit] = []
    newest = None
    for commit in _sorted(sources, parents, git):
        source = sources[commit]
        previous = next(iter(parents.get(commit, ())), None)
        while previous in git.parents and previous not in sources:
            previous = next(iter(git.parents[previous]), None)
        if previous not in sources and (previous or commit not in git.parents):
            previous = newest
        commits.append(
            Commit(
                id=commit,
                date=source.date,
                subject=subjects.get(commit, ""),
                url=prefix + commit if prefix and not source.throwaway else None,
                parents=parents.get(commit, ()),
                previous=previous,
                throwaway=source.throwaway,
                off_branch=commit in side,
            )
        )
        newest = commit if commits[-1].in_history else newest
    return commits


def _sorted(
    sources: Mapping[str, Source], parents: Mapping[str, Sequence[str]], git: Ancestry
) -> list[str]:
    """By date, except that git's order holds, and so does a parent that a result file names."""
    in_git = [commit for commit in git.parents if commit in sources]
    waits_for = dict(zip(in_git[1:], in_git, strict=False))
    for commit in sources.keys() - set(in_git):
        parent = next(iter(parents.get(commit, ())), None)
        if parent is not None and parent in sources:
            waits_for[commit] = parent
    followers: dict[str | None, list[tuple[int, float, str]]] = {}
    for commit, source in sources.items():
        key = source.date, source.started, commit
        followers.setdefault(waits_for.get(commit), []).append(key)

    order: list[str] = []
    ready = sorted(followers.pop(None, []))
    while ready or followers:
        if not ready:  # only files that name each other as parents get here
            ready = sorted(followers.popitem()[1])
        order.append(heapq.heappop(ready)[2])
        for key in followers.pop(order[-1], []):
            heapq.heappush(ready, key)
    return order


def _side_branches(git: Ancestry, measured: Sequence[str]) -> set[str]:
    """Commits whose values would read as a step up and down again in the main line's history."""
    known = git.parents.keys() & set(measured)
    line = ancestors(git.parents, git.head) if git.head else set()
    tips = [commit for commit in git.parents if commit in line and commit in known]
    if not tips:
        return set()
    later = {tips[-1]}
    for commit, parents in git.parents.items():
        if not later.isdisjoint(parents):
            later.add(commit)
    return known - line - later
