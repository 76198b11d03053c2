"""The one way in which git is run."""

import os
import subprocess
from pathlib import Path

from .errors import UserError


def git(folder: Path, *arguments: str, stdin: str = "", index: Path | None = None) -> str:
    env = {**os.environ, "GIT_OPTIONAL_LOCKS": "0"}  # or `git status` would rewrite the index
    if index:
        env["GIT_INDEX_FILE"] = str(index)
    command = ["git", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, input=stdin.encode(), capture_output=True, env=env)
    except FileNotFoundError:
        raise UserError("git is not installed") from None
    if done.returncode:
        raise UserError(f"git: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout)


def ask_git(folder: Path, *arguments: str, stdin: str = "", index: Path | None = None) -> str:
    """Its output, or nothing, for callers that do without git and without a repository."""
    try:
        return git(folder, *arguments, stdin=stdin, index=index)
    except UserError:
        return ""


def top_of(folder: Path) -> Path:
    """The root of the checkout that holds it."""
    return Path(git(folder, "rev-parse", "--show-toplevel").rstrip("\n"))


def ask_top(folder: Path) -> Path | None:
    try:
        return top_of(folder)
    except UserError:
        return None
