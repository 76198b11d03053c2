"""This copy of Lookback, whether installed or run from a checkout, and the hardware under it."""

import json
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import lookback_bench
from lookback_bench.harness.errors import UserError

DISTRIBUTION = "lookback-gpu"
#: A suite that holds this file is Lookback's own, with the harness in it.
HARNESS_MARK = "harness/process/supervisor.py"
HOME = Path(__file__).resolve().parents[2]


def shipped_suite() -> Path:
    return Path(lookback_bench.__file__).resolve().parent


def project_version(folder: Path) -> str | None:
    try:
        return str(tomllib.loads((folder / "pyproject.toml").read_text())["project"]["version"])
    except (OSError, KeyError, ValueError):
        return None


def own_version() -> str:
    try:
        return metadata.version(DISTRIBUTION)
    except metadata.PackageNotFoundError:
        return project_version(HOME) or "unversioned"


def probe() -> dict[str, str]:
    """The fields of `Probe` in the harness, found in a process of its own."""
    script = shipped_suite() / "harness" / "probe.py"
    done = subprocess.run([sys.executable, "-P", script], capture_output=True, text=True)
    if done.returncode:
        raise UserError(
            f"looking for a GPU ended with status {done.returncode}: {last_error(done.stderr)}\n"
            "Check nvidia-smi, or set LOOKBACK_BACKEND=host to measure the host path."
        )
    return dict(json.loads(done.stdout))


def last_error(output: str) -> str:
    """The end of another Python process's traceback: the error, and where it was raised."""
    lines = output.strip().splitlines()
    places = [i for i, line in enumerate(lines) if line.startswith('  File "')]
    if not places:
        return "\n".join(lines[-10:])
    message = "\n".join(line for line in lines[places[-1] :] if not line.startswith(" "))
    # The hooks that steer imports are never where to look.
    ours = "_lookback_hooks", "<frozen", "slow_imports.py"
    theirs = [i for i in places if not any(mark in lines[i] for mark in ours)]
    return f"{message} ({lines[(theirs or places)[-1]].strip().removeprefix('File ')})"
