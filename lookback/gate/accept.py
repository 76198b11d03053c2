"""Write an accepted slowdown into lookback.toml, and leave the rest of the file as it is."""

import os
import re
import shutil
from pathlib import Path

import tomlkit
from tomlkit.items import AoT

from lookback.checkout.config import find_config
from lookback.gate.stored import bench_patterns, find_commit
from lookback.run.session import Session
from lookback.store.definitions import cases_of, series_by_main
from lookback.system import locks
from lookback_bench.harness.errors import UserError
from reports.analysis.acceptance import change_digest
from reports.analysis.ancestry import resolve_name
from reports.analysis.history import History
from reports.results.files import decode_text
from reports.results.folder import read_folder
from reports.results.suite import Case, Suite
from reports.settings import FILE_NAME, FORMAT, Settings, read_settings, settings_file
from reports.text import plain, short


def record_acceptance(name: str, bench: list[str], why: str, results: Path, start: Path) -> str:
    """lookback.toml is looked for from `start` upwards. Returns what was done, in words."""
    why = plain(why).strip()
    if not why:
        raise UserError("--why needs a reason, which the gate and the dashboard will show")
    file = settings_file(start) or _new_file(start)
    settings = read_settings(file) if file.exists() else Settings()  # never add to a broken file
    stored = read_folder(results) if results.is_dir() else None
    history = History(stored, settings) if stored and len(stored.points) else None
    commit = _full_hash(name, history)
    _require_matches(bench_patterns(bench), history.cases if history else [], results)
    entry: dict[str, object] = {"commit": commit, **({"bench": bench} if bench else {}), "why": why}
    if change := change_digest(Path(), commit):
        entry["change"] = change
    with locks.hold(file.resolve().with_name(f".{FILE_NAME}.lock")):
        _write(file, entry)
    cases = f"the cases that match {' or '.join(bench)}" if bench else "all cases"
    return f"Accepted the slowdown of {short(commit)} in {plain(cases)}. Commit {file} to share it."


def _require_matches(patterns: list[re.Pattern[str]], stored: list[Case], results: Path) -> None:
    """A case that has no results yet is looked for in the suite."""
    unmatched = [p for p in patterns if not any(case.matches(p) for case in stored)]
    cases = stored
    if unmatched and find_config(Path.cwd()):
        with Session.open(outputs=[results]) as session:
            definitions = session.current(lambda _: None).definitions
        suite = Suite(definitions)
        for name in (name for names in series_by_main(definitions).values() for name in names):
            for params in cases_of(definitions[name]):
                suite.number(name, params)
        cases = suite.cases or stored
    for pattern in unmatched if cases else ():
        if not any(case.matches(pattern) for case in cases):
            example = f" Names look like {cases[0].asv_name}."
            raise UserError(
                f"--bench {pattern.pattern} matches no case, so nothing is accepted.{example}"
            )


def _new_file(start: Path) -> Path:
    """Beside asv.conf.json, or else here, provided that commands will find it from `start`."""
    config, start = find_config(Path.cwd()), start.absolute()
    folders = [*([config.parent] if config else []), Path.cwd()]
    return next((f for f in folders if start.is_relative_to(f)), start.parent) / FILE_NAME


def _full_hash(name: str, history: History | None) -> str:
    commit = resolve_name(Path(), name)
    if commit is None and history:
        commit = history.commits[find_commit(history, name, advice="")].id
    if commit is None:
        raise UserError(f"{name!r} is no commit of a repository here, and there are no results.")
    if not re.fullmatch(r"[0-9a-f]{7,64}", commit):
        raise UserError(f"{commit} is not a commit. Commit the change, and accept that commit.")
    return commit


def _write(file: Path, entry: dict[str, object]) -> None:
    """Add the entry, or give a new reason to the one with the same commit and cases."""
    old = decode_text(file.read_bytes()) if file.exists() else f"version = {FORMAT}\n"
    text = old.replace("\r\n", "\n")
    document = tomlkit.parse(text)
    entries = document.get("accepted")
    keys = "commit", "bench"
    same = [one for one in entries or () if all(one.get(key) == entry.get(key) for key in keys)]
    if same:
        same[-1]["why"] = entry["why"]
        text = document.as_string()
    elif entries is None or isinstance(entries, AoT):
        text = f"{text.rstrip()}\n\n{tomlkit.dumps({'accepted': [entry]})}".lstrip("\n")
    else:  # written inline, as accepted = [{...}]
        entries.append(entry)
        text = document.as_string()

    target = file.resolve()
    fresh = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        fresh.write_text(text, encoding="utf-8", newline="\r\n" if "\r\n" in old else "\n")
        if target.exists():
            shutil.copymode(target, fresh)
        fresh.replace(target)
    finally:
        fresh.unlink(missing_ok=True)
