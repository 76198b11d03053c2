"""What a git repository, if one is at hand, knows of the measured commits."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lookback_bench.harness.git import ask_git
from reports.text import plain

_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# The host and the path of a remote, without any credentials or port.
_REMOTE = re.compile(
    r"(?:(?:https?|ssh|git)://)?(?:[^/]*@)?(?P<host>[\w-]+(?:\.[\w-]+)+)(?::\d+(?=/))?"
    r"[:/](?P<path>[\w.~-]+(?:/[\w.~-]+)+)/?"
)


@dataclass(frozen=True)
class Ancestry:
    """The measured commits and all their ancestors. Empty where there is no repository."""

    parents: dict[str, tuple[str, ...]] = field(default_factory=dict)  # parents before children
    subjects: dict[str, str] = field(default_factory=dict)
    head: str | None = None
    commit_url: str | None = None
    repo: Path | None = None
    head_date: int = 0  # in milliseconds
    unreachable: frozenset[str] = frozenset()  # still stored, but on no branch or tag


def find_ancestry(hashes: Collection[str], places: Iterable[Path]) -> Ancestry:
    """Ask the repository, among those at `places`, that holds the most of these commits."""
    wanted = "".join(f"{commit}\n" for commit in hashes if _HASH.fullmatch(commit))
    found = [(_known_commits(place, wanted), place) for place in places]
    known, repo = max(found, key=lambda pair: len(pair[0]), default=([], Path()))
    if not known:
        return Ancestry()
    head = resolve_name(repo, "HEAD")
    parents, subjects = read_log(repo, [*known, head] if head else known)
    url = commit_url(ask_git(repo, "config", "--get", "remote.origin.url").strip())
    date = ask_git(repo, "log", "-1", "--format=%ct", "--no-show-signature", "HEAD").strip()
    lost = ask_git(repo, "rev-list", "--stdin", "--not", "--all", stdin="\n".join(known) + "\n")
    return Ancestry(
        parents, subjects, head, url, repo, 1000 * int(date or 0), frozenset(lost.split())
    )


def resolve_name(repo: Path, name: str) -> str | None:
    """The hash behind a branch, a tag or `HEAD~2`."""
    arguments = "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
    return ask_git(repo, *arguments).strip() or None


def read_log(
    repo: Path, revisions: Sequence[str]
) -> tuple[dict[str, tuple[str, ...]], dict[str, str]]:
    """Parents and subjects, oldest first, with the commits of each branch kept together."""
    arguments = "rev-list", "--stdin", "--topo-order", "--reverse", "--format=%H %P%x00%s"
    parents, subjects = {}, {}
    for line in ask_git(repo, *arguments, stdin="\n".join(revisions) + "\n").split("\n"):
        hashes, has_subject, subject = line.partition("\0")
        if has_subject:
            commit, *rest = hashes.split()
            parents[commit], subjects[commit] = tuple(rest), plain(subject)
    return parents, subjects


def ancestors(parents: Mapping[str, Sequence[str]], tip: str) -> set[str]:
    """`tip` and everything it descends from."""
    seen, waiting = {tip}, [tip]
    while waiting:
        fresh = set(parents.get(waiting.pop(), ())) - seen
        seen |= fresh
        waiting += fresh
    return seen


def descendants(parents: Mapping[str, Sequence[str]], roots: Iterable[str]) -> set[str]:
    """`roots` and everything that descends from them. `parents` has parents before children."""
    later = set(roots)
    for commit, own in parents.items():
        if not later.isdisjoint(own):
            later.add(commit)
    return later


def commit_url(remote: str) -> str | None:
    """What to put before a hash to link to it, on GitHub, GitLab, Gitea and their kin."""
    match = _REMOTE.fullmatch(remote)
    if not match:
        return None
    page = "commits" if match["host"] == "bitbucket.org" else "commit"
    return f"https://{match['host']}/{match['path'].removesuffix('.git')}/{page}/"


def _known_commits(repo: Path, wanted: str) -> list[str]:
    lines = ask_git(repo, "cat-file", "--batch-check", stdin=wanted).splitlines()
    return [line.split()[0] for line in lines if " commit " in line]
