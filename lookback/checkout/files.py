"""List, copy and fingerprint the files of a folder, with no help from git."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

LARGEST_COPY = 8 << 20  # bytes; a larger file is data, and is linked instead
SOURCE_SUFFIXES = (".py", ".cu", ".cuh", ".toml")


def files_and_links(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(str(path.relative_to(folder)) for path in paths)


def files_outside_git(folder: Path) -> list[Path]:
    """All but those in hidden folders, virtual environments and caches."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if _may_hold_source(Path(parent, name))]
        files += [Path(parent, name) for name in names]
    return sorted(files)


def fingerprint_sources(folder: Path) -> str:
    """A hash of the source files in a folder that git does not know."""
    files = files_outside_git(folder)
    return fingerprint(folder, (path for path in files if path.name.endswith(SOURCE_SUFFIXES)))


def _may_hold_source(folder: Path) -> bool:
    generated = folder.name.startswith(".") or folder.name == "__pycache__"
    return not generated and not (folder / "pyvenv.cfg").exists()


def copy_files(source: Path, names: Iterable[str | Path], target: Path) -> None:
    """A link that stays within `source` leads to the same place in `target`."""
    target.mkdir(exist_ok=True)
    for name in names:
        original, copy = source / name, target / name
        if os.path.lexists(copy) or not os.path.lexists(original):
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        if original.is_symlink():
            end = Path(os.path.normpath(original.parent / original.readlink()))
            copy.symlink_to(
                os.path.relpath(end, original.parent) if end.is_relative_to(source) else end
            )
        elif original.is_file() and original.stat().st_size <= LARGEST_COPY:
            shutil.copy(original, copy)
        else:
            copy.symlink_to(original)


def fingerprint(root: Path, files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in filter(Path.is_file, files):
        stat = path.stat()
        digest.update(os.fsencode(f"{path.relative_to(root)}\0{stat.st_size}\0"))
        is_large = stat.st_size > LARGEST_COPY and path.is_symlink()
        digest.update(b"%d" % stat.st_mtime_ns if is_large else path.read_bytes())
    return digest.hexdigest()[:16]
