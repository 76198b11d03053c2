"""`install.py TARGET [EXTRA...]`: install Lookback with the CUDA extra that suits this machine.

A script for the Makefile and for asv's environments. A folder is installed in editable mode.
"""

import subprocess
import sys
from pathlib import Path


def main(target: str, *extras: str) -> int:
    wanted = [*extras, *_probe("--extra")]
    # CUPTI shows other libraries' kernels. Not every Python has a wheel of it.
    if "cuda13" in wanted and _install(target, [*wanted, "profile"]) == 0:
        return 0
    return _install(target, wanted)


def _probe(option: str) -> list[str]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("probe.py")), option]
    return subprocess.check_output(command, text=True).split()


def _install(target: str, extras: list[str]) -> int:
    requirement = f"{target}[{','.join(extras)}]" if extras else target
    options = ["--disable-pip-version-check", *(["--editable"] if Path(target).is_dir() else [])]
    wanted = [*options, requirement, *_probe("--pins")]
    return subprocess.call([sys.executable, "-m", "pip", "install", *wanted])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
