"""Which benchmarks were themselves edited between two commits, as git knows it."""

from collections.abc import Iterable

from lookback_bench.harness.git import ask_git
from reports.analysis.history import History
from reports.results.suite import Case


def edited_benchmarks(history: History, old: int, new: int, cases: Iterable[Case]) -> list[str]:
    """The files that define these cases and differ. A benchmark's name starts with its module's."""
    repo, ends = history.ancestry.repo, [history.commits[commit].id for commit in (old, new)]
    if repo is None or not all(end in history.ancestry.parents for end in ends):
        return []
    families = {case.family for case in cases}
    modules = {
        "/".join(parts[:-cut]) for parts in (f.split(".") for f in families) for cut in (1, 2)
    }
    endings = tuple(f"/{module}.py" for module in modules if module)
    changed = ask_git(repo, "diff", "--name-only", "-z", "--diff-filter=M", *ends, "--", ":/*.py")
    # A project often has a module of the same name as that of its benchmarks.
    in_suite = (path for path in changed.split("\0") if "bench" in path or "test" in path)
    return [path for path in in_suite if f"/{path}".endswith(endings)]
