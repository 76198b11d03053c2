"""A `repo` in asv.conf.json that is no checkout on this machine."""

import hashlib
import re
from pathlib import Path
from typing import Any

from lookback_bench.harness.errors import UserError
from lookback_bench.harness.git import ask_git, ask_top, git

from ..system import locks
from .config import find_config, load_config
from .sources import PACKAGE_HOMES

_ADDRESS = re.compile(r"^(?:\w+://)?(?:[^/@]*@)?|(?:\.git)?/*$")
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]*@")


def is_remote(root: Path, repo: str) -> bool:
    folder = root / repo
    return not folder.is_dir() or "true" in ask_git(folder, "rev-parse", "--is-bare-repository")


def _clone_path(root: Path, repo: str) -> Path:
    return root / ".asv" / f"repo-{hashlib.sha256(repo.encode()).hexdigest()[:8]}"


def existing_clone(start: Path) -> Path | None:
    """The one that a run has made, in which the names of commits are then to be looked up."""
    file = find_config(start)
    clone = file and _clone_path(file.parent, load_config(file).repo)
    return (
        clone if file and clone and clone.exists() and not _shares_commits(start, clone) else None
    )


def other_repository(root: Path, config: Any) -> Path | None:
    """An up-to-date clone, or None if the checkout round `root` is that repository or a fork."""
    if _is_evidently_it(ask_top(root) or root, root, config):
        return None
    clone = _clone_path(root, config.repo)
    if clone.exists() and _shares_commits(root, clone):
        return None
    clone.parent.mkdir(exist_ok=True)
    with locks.hold(clone.with_suffix(".lock")):
        try:
            _update(root, clone, config)
        except UserError as error:
            cause = f"cannot fetch {config.repo}, the repo of asv.conf.json: {error}"
            advice = 'To do without the network, give "repo" as the path of a clone'
            raise UserError(f"{_CREDENTIALS.sub('', cause)}\n{advice}") from None
    return None if _shares_commits(root, clone) else clone


def _is_evidently_it(top: Path, root: Path, config: Any) -> bool:
    """By its remotes, or because it holds the project's package. Neither takes the network."""
    remotes = ask_git(top, "config", "--get-regexp", r"^remote\..*\.url$").splitlines()
    if _plain(config.repo) in (_plain(line.partition(" ")[2]) for line in remotes):
        return True
    name = str(config.project).lower().replace("-", "_")
    homes = top, root, top / config.repo_subdir
    packages = (home / place / name for home in homes for place in PACKAGE_HOMES)
    suite = (root / config.benchmark_dir).resolve()
    return any((p / "__init__.py").is_file() and not suite.is_relative_to(p) for p in packages)


def _plain(url: str) -> str:
    return _ADDRESS.sub("", url.lower()).replace(":", "/")


def _update(root: Path, clone: Path, config: Any) -> None:
    """Its branches are the remote's, and HEAD is the first of `branches`, as asv takes it."""
    if not clone.exists():
        git(root, "clone", "--quiet", "--", config.repo, str(clone))
    git(clone, "checkout", "--quiet", "--detach")
    branches = "+refs/heads/*:refs/heads/*", "+refs/heads/*:refs/remotes/origin/*"
    git(clone, "fetch", "--quiet", "--prune", "--force", "--tags", "origin", *branches)
    branch = next(iter(config.branches or ()), None)
    tip = "origin/HEAD" if branch in (None, "HEAD") else branch
    commit = git(clone, "rev-parse", "--verify", "--end-of-options", f"{tip}^{{commit}}").strip()
    git(clone, "checkout", "--quiet", "--force", "--detach", commit)
    git(clone, "submodule", "--quiet", "update", "--init", "--recursive")


def _shares_commits(root: Path, clone: Path) -> bool:
    first = ask_git(root, "rev-list", "--max-parents=0", "HEAD")
    return " commit " in ask_git(clone, "cat-file", "--batch-check", stdin=first)
