"""A repository of someone else's for the trials: a suite, and the `ops.py` that it measures."""

import json
import subprocess
from pathlib import Path


class Repository:
    def __init__(self, root: Path, suite: str) -> None:
        self.root = root
        (root / "benchmarks").mkdir(parents=True)
        (root / "benchmarks/__init__.py").touch()
        (root / "benchmarks/suite.py").write_text(suite)
        (root / ".gitignore").write_text(".asv\n__pycache__\n")
        config = {"version": 1, "project": "trial", "repo": ".", "environment_type": "existing"}
        (root / "asv.conf.json").write_text(json.dumps(config))
        self.git("init", "--quiet")

    def commit(self, ops: str, subject: str) -> str:
        (self.root / "ops.py").write_text(ops)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def git(self, *arguments: str) -> str:
        identity = "-c", "user.name=trial", "-c", "user.email=trial@example.com"
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, cwd=self.root, text=True).strip()
