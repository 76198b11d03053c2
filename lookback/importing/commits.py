"""The commit that an imported file belongs to."""

import contextlib
import hashlib
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lookback_bench.harness.errors import UserError
from lookback_bench.harness.git import ask_git, git
from reports.results.files import DamagedFile, read_json
from reports.results.formats import parse_result_file
from reports.text import some

from ..checkout.revisions import Revision, find_repository, list_revisions
from ..checkout.working_tree import has_edits
from .timings import Commit, ToolRun

_FULL_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}", re.IGNORECASE)
_ADVICE = "Name the commit with --commit and its full hash"
_DAY = 86_400_000  # milliseconds


class Commits:
    """Finds each once, so that it has one date whatever each file says."""

    def __init__(self, given: str | None, folder: Path, inputs: Sequence[Path]) -> None:
        self._given, self._folder, self._inputs = given, folder, inputs
        self._revisions: dict[str, Revision] = {}
        self.notes: list[str] = []

    def place(self, runs: Sequence[ToolRun]) -> list[Revision]:
        """The commit that was given, or else the one that each names, or else the working tree."""
        named = [run.commit or _hinted(run) for run in runs]
        for run, commit in sorted(zip(runs, named, strict=True), key=_fullest_and_first):
            if commit:
                self._find(commit, run)
        if self._given is not None:
            return [self._as_given(self._given, runs, named)] * len(runs)
        unnamed = [run for run, commit in zip(runs, named, strict=True) if not commit]
        _require_one_commit(unnamed)
        head = _working_tree([self._folder, *self._inputs]) if unnamed else None
        found = (
            (self._find(commit, run), "unknown" * commit.dirty) if commit else head
            for run, commit in zip(runs, named, strict=True)
        )
        return [self._with_edits(*pair) for pair in found if pair]

    def _as_given(self, name: str, runs: Sequence[ToolRun], named: list[Commit | None]) -> Revision:
        if ".." in name:
            raise UserError(f"--commit takes one commit, and {name!r} is a range")
        said = {commit: self._revisions[commit.name].commit for commit in named if commit}
        if len(hashes := sorted({found[:8] for found in said.values()})) > 1:
            raise UserError(
                f"the files name {len(hashes):,} commits ({some(hashes)}), and --commit would "
                "merge them into one. Leave it out, and each goes under its own"
            )
        try:
            revision = list_revisions(Path.cwd(), name)[0]
        except UserError as error:
            if not _FULL_HASH.fullmatch(name):
                raise UserError(f"cannot find the commit {name!r}. {_ADVICE} ({error})") from None
            revision = self._find(Commit(name.lower()), runs[0])
        self.notes += [
            f"Warning: the file says that it measured {found[:8]}"
            f"{' with uncommitted changes' * commit.dirty}."
            for commit, found in said.items()
            if commit.dirty or found != revision.commit
        ]
        return revision

    def _find(self, commit: Commit, run: ToolRun) -> Revision:
        if commit.name not in self._revisions:
            longer = (
                found for name, found in self._revisions.items() if name.startswith(commit.name)
            )
            subject = commit.subject.strip().partition("\n")[0].strip()
            found = (
                next(longer, None)
                or _in_git(commit.name)
                or _as_stored(self._folder, commit.name)
                or Revision(commit.name, run.date or int(time.time() * 1000), subject)
            )
            self._revisions[commit.name] = replace(found, url=commit.url or found.url)
        return self._revisions[commit.name]

    def _with_edits(self, revision: Revision, edits: str) -> Revision:
        if not edits:
            return revision
        self.notes.append(
            "The code had uncommitted changes, so the results stay out of the history. "
            f"If they are the commit's own, add --commit {revision.commit}."
        )
        return Revision.throwaway(f"{revision.commit}-dirty", edits, (revision.commit,))


def _fullest_and_first(pair: tuple[ToolRun, Commit | None]) -> tuple[int, int]:
    run, commit = pair
    return -len(commit.name) if commit else 0, run.date or 0


def _in_git(start: str) -> Revision | None:
    with contextlib.suppress(UserError):
        (found,) = list_revisions(Path.cwd(), start)
        return found if found.commit.startswith(start) else None  # not a tag such as 20250301
    return None


def _hinted(run: ToolRun) -> Commit | None:
    return next((Commit(hint) for hint in run.hints if _in_git(hint)), None)


def _require_one_commit(runs: Sequence[ToolRun]) -> None:
    """Files that name no commit may repeat a case, but not days apart, or on both sides of one."""
    seen: dict[object, list[tuple[int, str]]] = {}
    for run in runs:
        for timing in run.timings if run.date else ():
            seen.setdefault((run.tool, timing.key), []).append((run.date or 0, run.file))
    for (start, first), (end, last) in sorted({(min(d), max(d)) for d in seen.values()}):
        dates = f"--since={start // 1000 + 1} +0000", f"--until={end // 1000} +0000"
        if end - start > _DAY or (
            end > start and ask_git(Path(), "rev-list", "-1", *dates, "HEAD")
        ):
            why = "over a day apart" if end - start > _DAY else "before and after a commit"
            raise UserError(
                f"{first} and {last} hold the same cases, measured {why}, and name no commit. "
                "Import each commit's files with its own --commit, or put its hash in their names"
            )


def _working_tree(outputs: Sequence[Path]) -> tuple[Revision, str]:
    """HEAD, and a hash of the edits since. Untracked files are mostly what a build left."""
    try:
        repo = find_repository(Path.cwd())
    except UserError as error:
        raise UserError(f"the file names no commit. {_ADVICE} ({error})") from None
    (head,) = list_revisions(repo, "HEAD")
    if not has_edits(repo, [path.resolve() for path in outputs]):
        return head, ""
    edits = git(repo, "diff", "--no-ext-diff", "--submodule=diff", "HEAD")
    return head, hashlib.sha256(edits.encode(errors="surrogateescape")).hexdigest()[:16]


def _as_stored(folder: Path, commit: str) -> Revision | None:
    """Without git, a commit keeps the place in the history that its first results gave it."""
    for path in sorted(folder.glob(f"*/{commit[:7]}*.json")):
        try:
            file = parse_result_file(read_json(path))
        except DamagedFile:
            continue
        if file.commit.startswith(commit) or commit.startswith(file.commit):
            run = file.run
            return Revision(file.commit, file.date, run.subject or "", run.parents, url=run.url)
    return None
