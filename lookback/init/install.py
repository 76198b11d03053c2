"""`python -m lookback.init.install`: the workflow's step that installs the project around it.

`asv run` then finds the project built, and `lookback check` finds the tools to build other commits.
"""

import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from build import BuildBackendException, BuildException, ProjectBuilder

from lookback_bench.harness.errors import UserError

from ..checkout.build import read_pyproject
from ..checkout.project import Project

_REQUIREMENTS = "*requirements*.txt", "requirements/*.txt"
_CUPTI = "nvidia-cuda-cupti"


def install() -> None:
    with Project.open() as project:
        layout, config, root = project.layout, project.config, project.root
    if layout.checkout is None:
        raise UserError(f"{root} has no asv.conf.json in or above it, and no benchmarks for pytest")
    folder = Path(layout.checkout, layout.subfolder)
    pyproject = read_pyproject(folder)
    is_package = (folder / "setup.py").is_file() or bool(
        {"project", "build-system"} & set(pyproject)
    )
    builder = ProjectBuilder(folder)

    # Before the build, since that of a PyTorch extension imports PyTorch without saying so.
    needed = [*_matrix_requirements(config), *pyproject.get("project", {}).get("dependencies", [])]
    needed += sorted(builder.build_system_requires) if is_package else []
    lists = {place / "requirements.txt" for place in (folder, root)}
    extras = ""
    if layout.is_pytest:
        optional = pyproject.get("project", {}).get("optional-dependencies", {})
        groups = pyproject.get("dependency-groups", {})
        files = {p.stem: p for pattern in _REQUIREMENTS for p in folder.glob(pattern)}
        chosen = _for_tests([*optional, *groups, *files])
        extras = ",".join(name for name in optional if name in chosen)
        # pytest-benchmark for its options, which the project's settings may hold.
        needed += ["pytest", "pytest-benchmark", *_grouped(groups, chosen)]
        lists |= {files[name] for name in chosen & files.keys()}
    _pip(folder, *needed, *(f"--requirement={path}" for path in sorted(lists) if path.is_file()))

    os.environ.update({name: v for name, v in layout.build_variables.items() if v is not None})
    for command in layout.build:
        subprocess.run(command, shell=True, cwd=folder, check=True)
    if is_package:
        _pip(folder, *sorted(builder.get_requires_for_build("wheel")))
        _pip(folder, "--no-build-isolation", str(folder) + f"[{extras}]" * bool(extras))
    # PyTorch may have brought an older CUPTI, which the newest cupti-python does not take.
    with contextlib.suppress(metadata.PackageNotFoundError):
        if metadata.version("cupti-python"):
            _pip(folder, "cupti-python", f"{_CUPTI}=={metadata.version(_CUPTI)}")

    # asv sets no variable of its matrix in an environment that it has not made.
    variables = {name: value for name, value in layout.variables.items() if value is not None}
    if not is_package:
        variables["ASV_PYTHONPATH"] = f"{folder / 'src'}{os.pathsep}{folder}"
    with open(os.environ.get("GITHUB_ENV", os.devnull), "a", encoding="utf-8") as later_steps:
        later_steps.writelines(f"{name}={value}\n" for name, value in variables.items())


def _for_tests(names: list[str]) -> set[str]:
    """Of a project's lists of requirements, those for its tests, or else those for development."""
    return {n for n in names if re.search("test|bench", n)} or {n for n in names if "dev" in n}


def _grouped(groups: dict[str, list[Any]], names: Iterable[str]) -> Iterator[str]:
    for entry in (entry for name in sorted(names) for entry in groups.get(name, ())):
        yield from [entry] if isinstance(entry, str) else _grouped(groups, [entry["include-group"]])


def _matrix_requirements(config: Any) -> list[str]:
    """Those that are pip's: conda has other names for some."""
    matrix = config.matrix
    listed = matrix.get("req", {}) if {"req", "env", "env_nobuild"} & set(matrix) else matrix
    requirements = []
    for name, versions in listed.items():
        version = next(iter(versions), "") if isinstance(versions, list) else versions
        by_pip = name.startswith("pip+") or config.environment_type in ("virtualenv", "uv")
        if by_pip and version is not None:
            requirements.append(name.removeprefix("pip+") + (f"=={version}" if version else ""))
    return requirements


def _pip(folder: Path, *arguments: str) -> None:
    if arguments:
        command = [sys.executable, "-m", "pip", "install", "--quiet", *arguments]
        subprocess.run(command, cwd=folder, check=True)


if __name__ == "__main__":
    try:
        install()
    except (
        UserError,
        BuildException,
        BuildBackendException,
        subprocess.CalledProcessError,
    ) as error:
        sys.exit(f"lookback: cannot install the project: {error}")
