"""The commit that an imported file belongs to."""

import hashlib
import re
import time
from collections.abc import Sequence
from pathlib import Path

from lookback_bench.harness.errors import UserError
from lookback_bench.harness.git import git
from reports.results.files import DamagedFile, read_json
from reports.results.formats import parse_result_file

from ..checkout.revisions import Revision, find_repository, list_revisions
from ..checkout.working_tree import has_edits
from .timings import ToolRun

_FULL_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}", re.IGNORECASE)
_ADVICE = "Name the commit with --commit and its full hash"


def revision_for(
    run: ToolRun, given: str | None, folder: Path, inputs: Sequence[Path]
) -> tuple[Revision, list[str]]:
    """The commit that was `given`, or else the one that the file names, or else the working tree.

    Also gives notes on the choice.
    """
    if given is not None:
        revision = _resolve(given, run, folder)
        if run.commit and (run.dirty or run.commit != revision.commit):
            named = f"{run.commit[:8]}{' with uncommitted changes' * run.dirty}"
            return revision, [f"Warning: the file says that it measured {named}."]
        return revision, []
    if run.commit:
        revision, edits = _resolve(run.commit, run, folder), "unknown" if run.dirty else ""
    else:
        revision, edits = _working_tree([folder, *inputs])
    if not edits:
        return revision, []
    note = (
        "The code had uncommitted changes, so the results stay out of the history. "
        f"If they are the commit's own, add --commit {revision.commit}."
    )
    return Revision.throwaway(f"{revision.commit}-dirty", edits, (revision.commit,)), [note]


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


def _resolve(name: str, run: ToolRun, folder: Path) -> Revision:
    if ".." in name:
        raise UserError(f"--commit takes one commit, and {name!r} is a range")
    try:
        return list_revisions(Path.cwd(), name)[0]
    except UserError as error:
        if not _FULL_HASH.fullmatch(name):
            raise UserError(f"cannot find the commit {name!r}. {_ADVICE} ({error})") from None
    commit = name.lower()
    return _as_stored(folder, commit) or Revision(commit, run.date or int(time.time() * 1000))


def _as_stored(folder: Path, commit: str) -> Revision | None:
    """Without git, a commit keeps the place in the history that its first results gave it."""
    for path in sorted(folder.glob(f"*/{commit[:8]}-*.json")):
        try:
            file = parse_result_file(read_json(path))
        except DamagedFile:
            continue
        if file.commit == commit:
            return Revision(commit, file.date, file.run.subject or "", file.run.parents)
    return None
