"""Build a revision, by the project's own commands or by pip."""

import os
import shlex
import sys
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lookback_bench.harness.errors import UserError

from ..system.processes import run_guarded
from .revisions import Revision

_NATIVE_BUILD_FILES = ("CMakeLists.txt", "meson.build", "Cargo.toml")
_NATIVE_BACKENDS = ("scikit_build_core", "mesonpy", "maturin")
_LINES_SHOWN = 20


class BuildError(UserError):
    """One revision cannot be built. Others may."""


def read_pyproject(project: Path) -> dict[str, Any]:
    try:
        return tomllib.loads((project / "pyproject.toml").read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}


def needs_pip(project: Path) -> bool:
    """Whether it has compiled extensions, or lacks a version file that its build writes."""
    setup, pyproject = project / "setup.py", read_pyproject(project)
    if setup.is_file() and b"ext_modules" in setup.read_bytes():
        return True
    if "build-system" not in pyproject:
        return False
    tool = pyproject.get("tool", {})
    scm, hooks = tool.get("setuptools_scm", {}), tool.get("hatch", {}).get("build", {})
    written = [scm.get("write_to"), scm.get("version_file")]
    written.append(hooks.get("hooks", {}).get("vcs", {}).get("version-file"))
    return (
        pyproject["build-system"].get("build-backend", "").startswith(_NATIVE_BACKENDS)
        or any((project / name).is_file() for name in _NATIVE_BUILD_FILES)
        or "ext-modules" in tool.get("setuptools", {})
        or any(not (project / name).exists() for name in written if name)
    )


def pip_command(target: Path) -> str:
    """Builds with what the environment has, since a run must need no network."""
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target"]
    return shlex.join([sys.executable, "-m", "pip", "install", *options, str(target), "."])


def run_commands(
    commands: Sequence[str], project: Path, revision: Revision, env: Mapping[str, str]
) -> None:
    env = {
        # An export has no .git for these tools to read a version from.
        "SETUPTOOLS_SCM_PRETEND_VERSION": f"0+g{revision.commit[:8]}",
        **env,
        # So that `python` is this one, even if its environment is not activated.
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path(env)]),
    }
    for command in commands:
        script = f"cd {shlex.quote(str(project))} || exit\n{command}"
        status, output = run_guarded(["/bin/sh", "-c", script], env)
        if status:
            tail = output.strip().splitlines()[-_LINES_SHOWN:]
            headline = f"cannot build {revision.name}: `{command}` ended with status {status}"
            raise BuildError("\n".join([headline, *tail]))
