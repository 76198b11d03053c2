"""asv.conf.json: where it is, where its results go, and the variables that it sets."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from lookback_bench.harness.errors import UserError
from lookback_bench.harness.git import git
from lookback_bench.harness.sources import CONFIG_NAMES

from .index import add_to_index, read_index
from .pytest_files import project_folder

DEFAULT_RESULTS = Path(".asv/results")

Variables = dict[str, str | None]  # None unsets one


def find_config(start: Path) -> Path | None:
    files = (folder / name for folder in (start, *start.parents) for name in CONFIG_NAMES)
    return next(filter(Path.is_file, files), None)


def home_folder() -> Path:
    """The one that holds `.asv`: beside asv.conf.json, or a pytest project's top, or else here."""
    if config := find_config(Path.cwd()):
        return config.parent
    project = project_folder(Path.cwd())
    return project if (project / ".asv").is_dir() and not Path(".asv").is_dir() else Path()


def configs_below(folder: Path) -> list[Path]:
    """The outermost of those that git does not ignore. Raises UserError outside a repository."""
    patterns = (f":(glob)**/{name}" for name in CONFIG_NAMES)
    listed = git(folder, "ls-files", "-z", "-co", "--exclude-standard", *patterns)
    found = [folder / name for name in sorted(listed.split("\0")) if (folder / name).is_file()]
    return [path for path in found if len(path.parts) == min(len(p.parts) for p in found)]


def load_config(file: Path) -> Any:
    from asv import util
    from asv.config import Config

    try:
        config = Config.load(str(file))
    except TypeError:
        raise UserError(f'cannot use {file}: it must be an object with "version": 1') from None
    except (util.UserError, ValueError) as error:
        raise UserError(f"cannot use {file}: {error}") from None
    for key in ("repo", "repo_subdir", "benchmark_dir", "results_dir", "html_dir", "env_dir"):
        if not isinstance(getattr(config, key), str):
            raise UserError(f"cannot use {file}: {key} must be a string")
    return config


def results_folder(root: Path, *, writing: bool = False) -> Path:
    """Where the project whose configuration lies in `root` keeps its results.

    Results may lie in .asv/results whatever `results_dir` says. They are read in place
    until the configured folder has results too, and is then copied into that.
    """
    import json5

    default, file = root / DEFAULT_RESULTS, find_config(root.absolute())
    if file is None:
        return default
    beside = root if (root / file.name).is_file() else file.parent
    configured = beside / load_config(file).results_dir
    # asv's own default, results/, is a name that a project may use for anything.
    is_named = "results_dir" in json5.loads(file.read_text(encoding="utf-8"))
    if not is_named and not (configured / "benchmarks.json").is_file():
        return default
    if not _result_files(default) or configured.resolve() == default.resolve():
        return configured
    if not writing and not _result_files(configured):
        return default
    _copy_earlier_results(default, configured)
    return configured


def settings_start(root: Path, results: Path) -> Path:
    """Where to start looking for lookback.toml, given the project's own results folder.

    One that lies outside the project has none of the project's folders above it.
    """
    is_inside = Path(os.path.abspath(results)).is_relative_to(os.path.abspath(root))
    return results if is_inside else root / DEFAULT_RESULTS


def _result_files(folder: Path) -> list[Path]:
    return [path.relative_to(folder) for path in folder.glob("*/*.json")]


def _copy_earlier_results(old: Path, new: Path) -> None:
    absent = [name for name in _result_files(old) if not (new / name).exists()]
    if not absent:
        return
    suite = read_index(old) | read_index(new)
    new.mkdir(parents=True, exist_ok=True)
    add_to_index(new, suite)
    for name in absent:
        (new / name).parent.mkdir(exist_ok=True)
        Path(shutil.copy(old / name, (new / name).with_suffix(".partial"))).replace(new / name)
    print(f"Copied the earlier results in {old} to {new}, the results_dir.", file=sys.stderr)


def matrix_variables(config: Any, kind: str) -> dict[str, list[str | None]]:
    """The values that `matrix` lists for each variable under "env" or "env_nobuild"."""
    table = config.matrix.get(kind, {}) if isinstance(config.matrix, dict) else None
    if not isinstance(table, dict):
        raise UserError(f'in asv.conf.json, "matrix" and its "{kind}" must be objects')
    listed = {name: v if isinstance(v, list) else [v] for name, v in table.items()}
    for name, values in listed.items():
        if not all(value is None or isinstance(value, str) for value in values):
            raise UserError(f"in asv.conf.json, the values of {name} must be strings or null")
    return {name: values or [""] for name, values in listed.items()}


def choose_variables(listed: dict[str, list[str | None]]) -> Variables:
    """A run has one environment: the caller's value where it is listed, or else the first."""
    return {
        name: os.environ[name] if os.environ.get(name, ...) in values else values[0]
        for name, values in listed.items()
    }
