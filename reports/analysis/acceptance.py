"""Find the commits that lookback.toml accepts among those that were measured."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from lookback_bench.harness.git import ask_git
from reports.analysis.ancestry import ancestors, descendants, resolve_name
from reports.analysis.history import History
from reports.settings import FILE_NAME, Acceptance

_MOST_REBASED = 20  # commits between an accepted one and its acceptance
_NO_CODE = [f":(top,exclude,glob)**/{name}" for name in (FILE_NAME, "*.md", "*.rst")]


def changed_lines(repo: Path, commit: str) -> Counter[tuple[str, str]]:
    """What a commit adds and removes against its first parent, by file. Not where, which a rebase
    moves."""
    options = "--unified=0", "--no-color", "--no-ext-diff", "--no-renames", "--binary"
    patch = ask_git(repo, "diff", *options, f"{commit}^", commit, "--", ":/", *_NO_CODE)
    lines, file = Counter[tuple[str, str]](), ""
    for line in patch.split("\n"):
        if line.startswith("diff --git "):
            file = line
        elif line and not line.startswith(("@@", "index ", "+++ ", "--- ", "new file", "\\")):
            lines[file, line] += 1
    return lines


def change_digest(repo: Path, commit: str) -> str:
    """Empty if git does not have the commit, or it changes no code."""
    lines = sorted(changed_lines(repo, commit).items())
    return hashlib.sha256(ascii(lines).encode()).hexdigest()[:16] if lines else ""


def accepted_commit(
    acceptance: Acceptance, parents: Mapping[str, Sequence[str]], tip: str
) -> str | None:
    """The commit in the history of `tip` that is accepted, if there is one.

    Squashing or rebasing drops the commit that was named. It has become one that makes just the
    same change: the one that brought the acceptance in, or one shortly before that.
    """
    line, repo = ancestors(parents, tip), acceptance.file.parent
    if named := next((commit for commit in line if commit.startswith(acceptance.commit)), None):
        return named
    adder = adding_commit(acceptance, tip)
    wanted = acceptance.change or change_digest(repo, acceptance.commit)
    if not adder or not wanted:
        return None
    near = ask_git(repo, "rev-list", f"--max-count={_MOST_REBASED}", adder).split()
    return next((c for c in near if c in line and change_digest(repo, c) == wanted), None)


def squashed_with_others(acceptance: Acceptance, tip: str) -> tuple[str, str] | None:
    """The named commit, and a squash that holds its change and more. Only measuring the first can
    tell how much of the second is accepted."""
    repo = acceptance.file.parent
    named, squash = resolve_name(repo, acceptance.commit), adding_commit(acceptance, tip)
    if not named or not squash:
        return None
    own, whole = changed_lines(repo, named), changed_lines(repo, squash)
    # What it removed may have been added earlier on its branch, and so be in neither.
    added = Counter({key: n for key, n in own.items() if not key[1].startswith("-")}) or own
    return (named, squash) if added and added <= whole else None


def adding_commit(acceptance: Acceptance, tip: str) -> str | None:
    """The one that first brought it into its file."""
    search = "--first-parent", "--format=%H", f"-S{acceptance.commit}"
    found = ask_git(acceptance.file.parent, "log", *search, tip, "--", acceptance.file.name)
    return next(reversed(found.split()), None)


class AcceptedCommits:
    def __init__(self, history: History) -> None:
        self._cases = history.cases
        self._holders = [(one, _holders(history, one)) for one in history.settings.accepted]

    def between(self, old: int, new: int, case: int) -> list[Acceptance]:
        """What is accepted of this case after the commit `old`, up to and with `new`."""
        return [
            acceptance
            for acceptance, holders in self._holders
            if new in holders and old not in holders and acceptance.covers(self._cases[case])
        ]


def _holders(history: History, acceptance: Acceptance) -> set[int]:
    """The measured commits that are the accepted one, or descend from it."""
    git = history.ancestry
    roots = {commit for commit in git.parents if commit.startswith(acceptance.commit)}
    if git.head and (squashed := accepted_commit(acceptance, git.parents, git.head)):
        roots.add(squashed)
    later = descendants(git.parents, roots)
    holders: set[int] = set()
    for number, commit in enumerate(history.commits):
        names = (*commit.parents, *([] if commit.throwaway else [commit.id]))
        named = any(name in later or name.startswith(acceptance.commit) for name in names)
        follows = (
            commit.id not in git.parents and history.position.get(commit.previous or "") in holders
        )
        if named or follows:
            holders.add(number)
    return holders
