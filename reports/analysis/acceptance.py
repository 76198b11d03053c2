"""Find the commits that lookback.toml accepts among those that were measured."""

from collections.abc import Mapping, Sequence

from reports.analysis.ancestry import adding_commit, ancestors, descendants
from reports.analysis.history import History
from reports.settings import Acceptance


def accepted_commit(
    acceptance: Acceptance, parents: Mapping[str, Sequence[str]], tip: str
) -> str | None:
    """The commit in the history of `tip` that is accepted, if there is one.

    Squashing a branch drops the commit that was named. The commit that it became is then the one
    that brought the acceptance in.
    """
    line = ancestors(parents, tip)
    named = next((commit for commit in line if commit.startswith(acceptance.commit)), None)
    commit = named or adding_commit(acceptance.file, acceptance.commit)
    return commit if commit in line else None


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
