"""A results folder's benchmarks.json, which alone holds the units and the names of parameters."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lookback_bench.harness.asv.rows import RENAMED
from lookback_bench.harness.errors import UserError
from reports.results.files import DamagedFile, read_json

NAME = "benchmarks.json"


def read_index(folder: Path) -> dict[str, dict[str, Any]]:
    """Each benchmark's entry. A damaged file stops the job, since writing over it loses units."""
    path = folder / NAME
    try:
        found = read_json(path) if path.exists() else {}
    except DamagedFile as error:
        raise UserError(
            f"cannot add to {path}: {error}. Restore or mend it, since it holds the units of the "
            "stored results. If you remove it, they have none until they are measured again"
        ) from None
    return {name: entry for name, entry in found.items() if isinstance(entry, dict)}


def stored_axes(index: Mapping[str, dict[str, Any]]) -> dict[str, list[str]]:
    listed = {name: entry.get("param_names") for name, entry in index.items()}
    return {name: names for name, names in listed.items() if isinstance(names, list)}


def add_to_index(folder: Path, entries: Mapping[str, dict[str, Any]]) -> None:
    """Laid out as asv does, so that git shows only what changed."""
    path, known = folder / NAME, read_index(folder)
    merged = known | {
        name: {key: old for key, old in known.get(name, {}).items() if key == RENAMED} | entry
        for name, entry in entries.items()
    }
    if merged != known or not path.exists():
        own = re.match(rb'[^"]*\n([ \t]+)"', path.read_bytes()) if path.exists() else None
        indent = own[1].decode() if own else 4
        write_whole(path, json.dumps({**merged, "version": 2}, indent=indent, sort_keys=True))


def write_whole(path: Path, text: str) -> None:
    partial = path.with_suffix(".partial")
    try:
        partial.write_text(text)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
