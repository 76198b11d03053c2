"""The proof that a run measured the revision: rules for hooks/origins.py, and the log it keeps."""

import ast
import json
import os
import site
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

from lookback_bench.harness.errors import UserError
from lookback_bench.harness.record import versions

from ..system.installation import HOME
from .hooks import origins

HOOKS = Path(origins.__file__).parent


class Provenance:
    """Writes the folder that goes first on the PYTHONPATH of all that imports one revision."""

    def __init__(self, folder: Path, harness: Path, rules: Mapping[str, Any]) -> None:
        self.folder = folder
        self.asv_script = folder / "_lookback_asv.py"
        self.dependencies: dict[str, str] = {}  # the versions of the libraries imported so far
        self._imported: set[str] = set()
        self.notes: list[str] = []
        self._log, self._read = folder / "log", 0
        self._started, self._refusal = False, ""
        folder.mkdir()
        self._log.touch()
        (folder / "lookback_bench").symlink_to(harness)
        (folder / "pytest_lookback").symlink_to(HOME / "pytest_lookback")
        (folder / "_lookback_hooks").symlink_to(HOOKS)
        self.asv_script.write_text("from _lookback_hooks.asv_script import main\nmain()\n")
        rules = {**rules, "log": str(self._log)}
        code = f"from _lookback_hooks.origins import start\nstart({rules!a})\n"
        (folder / "sitecustomize.py").write_text(code)

    def entries(self, offset: int) -> tuple[list[tuple[str, str]], int]:
        """Those of the log from `offset` on, and the offset of the next."""
        with self._log.open("rb") as log:
            log.seek(offset)
            lines = [line for line in log if line.endswith(b"\n")]
        entries = [ast.literal_eval(line.decode()) for line in dict.fromkeys(lines)]
        return entries, offset + sum(map(len, lines))

    def verify(self) -> None:
        """Call before using what a process gave. Raises if it met code from anywhere else."""
        entries, self._read = self.entries(self._read)
        known = len(self._imported)
        for kind, text in entries:
            self._started = True
            if kind == origins.IMPORTED:
                self._imported.add(text)
            elif kind == origins.NOTE and text not in self.notes:
                self.notes.append(text)
            elif kind == origins.REFUSED:
                self._refusal = self._refusal or text
        if len(self._imported) > known:
            self.dependencies = versions.versions_of(self._imported, inherited_path())
        if self._refusal:
            raise UserError(self._refusal)
        if not self._started:
            raise UserError(
                f"{sys.executable} did not run Lookback's sitecustomize, so nothing shows which "
                "code it imports. It must not be a wrapper that passes -I, -E or -S"
            )


def inherited_path() -> list[str]:
    values = [os.environ.get(name, "") for name in ("ASV_PYTHONPATH", "PYTHONPATH")]
    return [
        os.path.abspath(entry) for value in values for entry in value.split(os.pathsep) if entry
    ]


def installed_versions() -> dict[str, str]:
    """Of every distribution that a benchmark could import. Takes a second or two among hundreds."""
    versions.versions_of((), inherited_path())  # indexes their files now, for `verify`
    found = [each.metadata for each in metadata.distributions(path=[*inherited_path(), *sys.path])]
    return {canonicalize_name(each["Name"] or ""): each["Version"] for each in reversed(found)}


def library_folders() -> list[str]:
    """They may lie inside a clone, as a .venv does."""
    folders = [*site.getsitepackages(), site.getusersitepackages(), os.path.dirname(os.__file__)]
    folders += [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    return sorted(set(map(os.path.realpath, folders)))


class InstalledProject:
    """What this environment holds of the measured project, found by its name or its source."""

    def __init__(self, names: Iterable[str], own_folders: set[Path]) -> None:
        self.modules: dict[str, str] = {}  # the files that were copied or built, by module
        self.clones: list[Path] = []  # that editable installs lead to
        path = [*inherited_path(), *sys.path]
        # By name, which needs no look at the metadata of the others.
        named = (each for name in names for each in metadata.distributions(name=name, path=path))
        built_here = (
            each for each in metadata.distributions(path=path) if _source(each)[0] in own_folders
        )
        for distribution in (*named, *built_here):
            self.modules |= _modules_of(distribution)
            source, is_editable = _source(distribution)
            if source and is_editable:
                self.clones.append(source)


def _source(distribution: metadata.Distribution) -> tuple[Path | None, bool]:
    """The folder that it was installed from, if it was, and whether as editable."""
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if "dir_info" not in origin:
        return None, False
    folder = Path(unquote(urlsplit(origin["url"]).path)).resolve()
    return folder, origin["dir_info"].get("editable", False)


def _modules_of(distribution: metadata.Distribution) -> Iterator[tuple[str, str]]:
    # An egg-info folder has no RECORD. It lists a checkout's sources, and nothing installed.
    for file in distribution.files or () if distribution.read_text("RECORD") else ():
        parts = [*file.parts[:-1], file.name.partition(".")[0]]
        if file.suffix in (".py", ".so") and all(map(str.isidentifier, parts)):
            yield ".".join(parts).removesuffix(".__init__"), os.path.realpath(file.locate())
