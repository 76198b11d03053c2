"""Which installed distributions a process has used."""

import functools
import os
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

_CODE = (".py", ".so")


def loaded_files() -> set[str]:
    """This process's modules and shared libraries: cuBLAS is a distribution that none imports."""
    # Not getattr, at which a lazy module would load itself.
    modules = (m for m in list(sys.modules.values()) if type(m) is type(sys))
    files = {vars(module).get("__file__") for module in modules}
    if (maps := Path("/proc/self/maps")).exists():
        lines = maps.read_text(errors="surrogateescape").splitlines()
        files |= {line[line.find("/") :] for line in lines if ".so" in line}
    return {file for file in files if isinstance(file, str)}


def versions_of(files: Iterable[str], more_path: Iterable[str] = ()) -> dict[str, str]:
    """By distribution. Code that no installer put in place, as in an editable install, has none."""
    owners = _owners((*more_path, *sys.path))
    return dict(sorted({owners[file] for file in files if file in owners}))


@functools.cache
def _owners(path: tuple[str, ...]) -> dict[str, tuple[str, str]]:
    """The name and version of each installed file's distribution."""
    owners: dict[str, tuple[str, str]] = {}
    for found in metadata.distributions(path=list(path)):
        # `found.files` takes seconds for an environment with PyTorch.
        names = (line.partition(",")[0] for line in (found.read_text("RECORD") or "").splitlines())
        code = [name for name in names if name.endswith(_CODE) or ".so." in name]
        about = found.metadata
        if not about["Name"] or any("editable" in name for name in code if "/" not in name):
            continue
        owner, root = (
            (about["Name"].lower().replace("_", "-"), about["Version"]),
            found.locate_file(""),
        )
        for folder in {str(root), os.path.realpath(str(root))}:
            owners |= {f"{folder}/{name}": owner for name in code}
    return owners
