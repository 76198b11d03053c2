"""Record the sample behind `make demo`: `python -m tools.record_sample FOLDER`.

It makes a small PyTorch project whose history has planted regressions, and measures every commit.
The new FOLDER can then take the place of reports/sample. Without a GPU the tensors are tiny.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import tomlkit

from lookback.cli.report import SAMPLE_PROJECT
from tools.trial_repository import Repository

HERE = Path(__file__).parent
ACCEPTED = "Take the softmax in float32 (planted)"
_COPY = "    gate = gate.clone()\n"
#: Each commit's subject, the text of ops.py that it replaces, and the new text.
EDITS = [
    ("Say what pool does", "(tokens):\n", '(tokens):\n    """The mean of all tokens."""\n'),
    ("Leave the caller's gate alone (planted)", "up):\n", f"up):\n{_COPY}"),
    (
        "Use PyTorch's own RMS norm",
        "x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * weight",
        "F.rms_norm(x, weight.shape, weight, eps=1e-6)",
    ),
    (ACCEPTED, "scores.softmax(-1)", "scores.float().softmax(-1).to(scores.dtype)"),
    ("Drop a needless copy of the gate", _COPY, ""),
    (
        "Pool along the last axis (planted)",
        "return tokens.mean(0)",
        "features = tokens.t().contiguous()\n    return features.mean(-1)",
    ),
    (
        "Stop at the first NaN (planted)",
        "    return y\n",
        '    if torch.isnan(y).any():\n        raise ValueError("NaN")\n    return y\n',
    ),
    ("Say what swiglu does", "up):\n", 'up):\n    """The gated unit of a feed-forward block."""\n'),
]


def make_project(root: Path, sample: Path) -> list[str]:
    """Also writes all of the sample but its results. Gives the commits, oldest first."""
    repository = Repository(root, (HERE / "suite.py.txt").read_text())
    ops = (HERE / "ops.py.txt").read_text()
    commits = {"": repository.commit(ops, "Add four layers and their benchmarks")}
    for subject, old, new in EDITS:
        ops = ops.replace(old, new)
        commits[subject] = repository.commit(ops, subject)
    sample.mkdir(parents=True)
    repository.git("bundle", "create", "--quiet", str(sample / SAMPLE_PROJECT), "HEAD")
    accepted = {"commit": commits[ACCEPTED], "why": "Long rows need the accuracy"}
    (sample / "lookback.toml").write_text(tomlkit.dumps({"version": 1, "accepted": [accepted]}))
    return list(commits.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    if (sample := parser.parse_args().folder.resolve()).exists():
        parser.error(f"{sample} exists. Name a new folder")
    with tempfile.TemporaryDirectory() as scratch:
        # Newest first, so that a recording which is cut short only has a shorter history.
        _, *older = reversed(make_project(Path(scratch), sample))
        command = [sys.executable, "-m", "lookback", "run", "--results", str(sample)]
        for arguments in ["--peers"], older:
            subprocess.run(command + arguments, cwd=scratch, check=True)


if __name__ == "__main__":
    main()
