"""Under stock asv, refuse a time that the working tree gave in a commit's name.

asv imports the benchmarks from the checkout. A path made from `__file__`, or an editable install,
therefore leads to the working tree, whichever commit asv files the result under.
"""

import argparse
import functools
import os
import re
import site
import sys
import tempfile
from pathlib import Path

from ..git import ask_git
from ..sources import OWN_PACKAGES, is_version_file, watch_reads

#: Set by `sweep` for the workers, to the commit that asv will name.
VARIABLE = "_LOOKBACK_COMMIT"

_SOURCE = re.compile(r"\.(py|so|cu|cuh|ptx|cubin|cl|c|cc|cpp|cxx|h|hpp)$")


def commit_named_by_asv() -> str:
    """For a child of asv. Empty if no commit will be named."""
    if commit := os.environ.get("ASV_COMMIT"):
        return commit
    # With --python=same, only its command line knows.
    parent = Path(f"/proc/{os.getppid()}/cmdline")
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--set-commit-hash", default="")
    words = os.fsdecode(parent.read_bytes()).split("\0") if parent.exists() else []
    return str(parser.parse_known_args(words)[0].set_commit_hash)


class CheckoutWatch:
    """Made before the suite is imported, so that it sees the sources which that reads."""

    def __init__(self, suite: Path, commit: str) -> None:
        self._suite, self._commit = suite, commit
        self._files: set[str] = set()
        self._complaint = ""
        self._opened: list[str] = []
        watch_reads(self._note)

    def _note(self, file: str) -> str:
        if _SOURCE.search(file) and os.path.exists(file):
            self._opened.append(os.path.abspath(file))
        return file

    def complaint(self) -> str:
        """Why no time from this process can be the commit's, if so."""
        files, self._opened = set(self._opened), []
        for name, module in list(sys.modules.items()):
            # Not getattr, at which a lazy module would load itself.
            if type(module) is type(sys) and not name.startswith(OWN_PACKAGES):
                files.add(vars(module).get("__file__") or "")
        for file in sorted(filter(os.path.isabs, files - self._files)):
            self._complaint = self._complaint or self._judge(Path(file))
        self._files |= files
        return self._complaint

    def _judge(self, file: Path) -> str:
        if str(file).startswith(self._elsewhere) or not self._top:
            return ""
        file = file.resolve()
        if not file.is_relative_to(self._top) or str(file).startswith(self._elsewhere):
            return ""
        name = file.relative_to(self._top)
        in_commit, changed = self._comparison
        if in_commit & {name, *name.parents}:  # a submodule is one entry
            differs = bool(changed & {name, *name.parents})
        elif ask_git(self._top, "check-ignore", str(name)):  # built in place, from the working tree
            differs = bool(changed) and not is_version_file(name.name)
        else:
            differs = True
        if not differs:
            return ""
        return (
            f"{name} comes from the working tree, which is not {self._commit[:8]}. "
            "Check that commit out, or measure it with `lookback run`."
        )

    @functools.cached_property
    def _elsewhere(self) -> tuple[str, ...]:
        """What is not the project, even inside its checkout."""
        folders = [*site.getsitepackages(), os.path.dirname(os.__file__), self._suite]
        folders += [Path(__file__).parents[2], os.environ.get("ASV_ENV_DIR", self._suite)]
        return tuple(os.path.realpath(str(folder)) + os.sep for folder in folders)

    @functools.cached_property
    def _top(self) -> Path | None:
        """None unless the suite lies in a repository that has the commit."""
        arguments = "rev-parse", "--show-toplevel", "--verify", f"{self._commit}^{{commit}}"
        lines = ask_git(self._suite, *arguments).splitlines()
        return Path(lines[0]) if len(lines) == 2 else None

    @functools.cached_property
    def _comparison(self) -> tuple[set[Path], set[Path]]:
        """The commit's files, and those that differ. A new index has no assume-unchanged marks."""
        assert self._top
        with tempfile.TemporaryDirectory(prefix="lookback-") as folder:
            git = functools.partial(ask_git, self._top, index=Path(folder, "index"))
            git("read-tree", self._commit)
            names = git("ls-files", "-z"), git("diff", "--name-only", "-z")
        every, changed = ({Path(name) for name in text.split("\0") if name} for text in names)
        return every, changed
