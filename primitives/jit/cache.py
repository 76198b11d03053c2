"""Compiled kernels on disk.

An entry's file name holds the key and a digest of its contents, so a damaged one is recognised
and rebuilt. Entries appear by renaming, so concurrent writers cannot tear them.
"""

import atexit
import hashlib
import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from .compiler import compile_source, compiler_identity

_FORMAT = "v1"
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"\n]+)[>"]', re.MULTILINE)


def cache_dir() -> Path:
    """LOOKBACK_CACHE_DIR, or lookback in the user's cache folder."""
    if chosen := os.environ.get("LOOKBACK_CACHE_DIR"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "lookback"


def _values_of(options: Sequence[str], short: str, long: str) -> Iterator[str]:
    for option, following in zip(options, [*options[1:], ""], strict=False):
        if match := re.fullmatch(f"(?:{long}|{short})[= ]?(.*)", option):
            yield match[1] or following


def content_digest(source: str, options: Sequence[str]) -> str:
    """Of the source, the options and every file that it may include, wherever those lie."""
    folders = list(_values_of(options, "-I", "--include-path"))
    digest = hashlib.sha256(source.encode())
    placeless = [o for o in options if o not in folders and not o.startswith(("-I", "--include-p"))]
    digest.update(repr(placeless).encode())
    seen: set[str] = set()

    def add_includes(text: bytes, beside: str) -> None:
        for name in map(os.fsdecode, _INCLUDE.findall(text)):
            candidates = (os.path.join(folder, name) for folder in (beside, *folders))
            for path in map(os.path.abspath, filter(os.path.isfile, candidates)):
                if path not in seen:
                    seen.add(path)
                    included = Path(path).read_bytes()
                    digest.update(f"\0{name}\0{len(included)}\0".encode() + included)
                    add_includes(included, os.path.dirname(path))

    forced = "".join(f'#include "{n}"\n' for n in _values_of(options, "-include", "--pre-include"))
    add_includes((forced + source).encode(), ".")
    return digest.hexdigest()


def _short_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def cached_image(source: str, options: Sequence[str], target: str) -> Path:
    """A file that holds the compiled source."""
    key = _short_digest(
        f"{content_digest(source, options)} {target} {compiler_identity()}".encode()
    )
    folder = cache_dir() / f"kernels-{_FORMAT}" / key[:2]
    with suppress(OSError):
        for entry in folder.glob(f"{key}-*"):
            if entry.stem == f"{key}-{_short_digest(entry.read_bytes())}":
                return entry

    image = compile_source(source, options, target).image
    name = f"{key}-{_short_digest(image)}.{'ptx' if target.startswith('compute') else 'cubin'}"
    try:
        return _store(folder / name, image)
    except OSError:
        return _store(_stand_in_for(cache_dir()) / name, image)


def _store(entry: Path, image: bytes) -> Path:
    entry.parent.mkdir(parents=True, exist_ok=True)
    partial = entry.with_name(f"partial-{os.urandom(8).hex()}")
    try:
        partial.write_bytes(image)
        partial.replace(entry)
    finally:
        partial.unlink(missing_ok=True)
    return entry


@cache
def _stand_in_for(folder: Path) -> Path:
    warnings.warn(
        f"the kernel cache {folder} cannot be written, so every process will compile again; "
        "set LOOKBACK_CACHE_DIR to a writable folder",
        RuntimeWarning,
        stacklevel=2,
    )
    stand_in = tempfile.mkdtemp(prefix="lookback-")
    atexit.register(shutil.rmtree, stand_in, ignore_errors=True)
    return Path(stand_in)
