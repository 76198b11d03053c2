"""Put the measured commits in order: git's where it is known, else by date."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reports.analysis.ancestry import Ancestry, ancestors, descendants, find_ancestry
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
    off_branch: bool  # on a branch that the checked-out one neither holds nor leads to, or on none

    @property
    def in_history(self) -> bool:
        return not (self.throwaway or self.off_branch)


def ancestry_of(results: Results, repo: Path | None = None) -> Ancestry:
    """From `repo`, or else from a repository around the results or the current folder."""
    named = (s.parents if s.throwaway else [s.commit] for s in results.sources)
    hashes = {commit for some in named for commit in some}
    return find_ancestry(hashes, [repo] if repo else [results.path, Path()])


def order_commits(
    results: Results, git: Ancestry | None = None, commit_url: str | None = None
) -> list[Commit]:
    """The commits that have values, oldest first. Throwaway ones follow their parent."""
    measured = [results.sources[i] for i in results.points["source"].unique()]
    sources = {s.commit: s for s in sorted(measured, key=lambda s: s.started)}
    real = [commit for commit, source in sources.items() if not source.throwaway]
    git = git or ancestry_of(results)
    parents = {s.commit: s.parents for s in measured if s.parents} | git.parents
    subjects = {s.commit: s.subject for s in measured if s.subject} | git.subjects
    side = _side_branches(git, real) | _gone(git, {commit: sources[commit] for commit in real})
    prefix = commit_url or git.commit_url
    urls = {s.commit: s.url for s in measured if s.url and not commit_url}
    urls = {commit: prefix + commit for commit in real if prefix} | urls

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
                url=urls.get(commit),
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
    """By date, except that git's order holds, and so do the parents that a result file names.

    A rebase gives many commits one date. Among those, a child of a measured commit comes before
    one whose parent was not measured, since no commit can lie between a parent and its child.
    """
    in_git = [commit for commit in git.parents if commit in sources]
    waits_for = {commit: sources.keys() & set(parents.get(commit, ())) for commit in sources}
    waits_for |= {commit: {earlier} for earlier, commit in itertools.pairwise(in_git)}
    keys = {c: (s.date, not waits_for[c], s.started, c) for c, s in sources.items()}
    followers: dict[str, list[str]] = defaultdict(list)
    for commit, earlier_ones in waits_for.items():
        for earlier in earlier_ones:
            followers[earlier].append(commit)

    order: list[str] = []
    ready = sorted(keys.pop(commit) for commit in sources if not waits_for[commit])
    while ready or keys:
        # Only files that name each other as parents leave none ready.
        placed = (heapq.heappop(ready) if ready else keys.pop(min(keys.values())[-1]))[-1]
        order.append(placed)
        for commit in followers[placed]:
            waits_for[commit].discard(placed)
            if not waits_for[commit] and commit in keys:
                heapq.heappush(ready, keys.pop(commit))
    return order


def _gone(git: Ancestry, measured: Mapping[str, Source]) -> set[str]:
    """Commits that a force-push removed.

    An old clone still stores them. A new one lacks them, as it may also lack those from before it
    was cut shallow or from after it was fetched. Their dates tell these apart.
    """
    dates = [source.date for commit, source in measured.items() if commit in git.parents]
    if not dates or not git.head:
        return set()
    oldest = min(dates)
    missing = {
        commit
        for commit, source in measured.items()
        if commit not in git.parents and source.date <= git.head_date
        if source.date > oldest or not git.parents.keys().isdisjoint(source.parents)
    }
    # What continues the checked-out commit may be on its way to a branch.
    later = descendants({**git.parents, **{c: measured[c].parents for c in missing}}, [git.head])
    return (missing | git.unreachable) - later


def _side_branches(git: Ancestry, measured: Sequence[str]) -> set[str]:
    """Commits whose values would read as a step up and down again in the main line's history."""
    known = git.parents.keys() & set(measured)
    line = ancestors(git.parents, git.head) if git.head else set()
    tips = [commit for commit in git.parents if commit in line and commit in known]
    if not tips:
        return set()
    return known - line - descendants(git.parents, tips[-1:])
