"""The repository of a user's project, whose commits get the same hashes wherever it is made."""

import os
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
STEPS = (10, 10, 10, 15, 15, 15)  # at each commit


def make_repository(root, release):
    """Returns the hashes, oldest first. The suite and its settings stay out of the commits."""

    def git(*args, day=1):
        env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            env[f"GIT_{role}_NAME"], env[f"GIT_{role}_EMAIL"] = "Test", "test@example.invalid"
            env[f"GIT_{role}_DATE"] = f"2025-01-{day:02}T12:00:00Z"
        return subprocess.check_output(["git", *args], cwd=root, env=env, text=True)

    shutil.copytree(HERE / release / "project", root, dirs_exist_ok=True)
    git("init", "--quiet", "--object-format=sha1")
    for day, steps in enumerate(STEPS, 1):
        (root / "shop.py").write_text(f"STEPS = {steps}\n\n\ndef double(x):\n    x *= 2\n")
        git("add", "shop.py")
        git("commit", "--quiet", "--allow-empty", "-m", f"Day {day}", day=day)
    return git("rev-list", "--reverse", "HEAD").split()
