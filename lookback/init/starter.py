"""The files that `lookback init` puts in someone else's repository."""

import contextlib
import json
import re
from importlib import metadata, resources
from pathlib import Path

from reports.errors import UserError

from ..run import checkout, installation

ARCHIVES = (".whl", ".zip", ".tar.gz")
IMPORT_FROM_CHECKOUT = """\
  # Your code is imported from the checkout. Add what it needs to the Install steps.
  ASV_PYTHONPATH: ${{ github.workspace }}/src:${{ github.workspace }}
"""
RESULTS = ".asv/results"
WORKFLOW = Path(".github/workflows/benchmarks.yml")


def starter_files(
    project: str, suite: Path, url: str, extra: str, branch: str = "main", results: str = RESULTS
) -> dict[Path, str]:
    """Their texts, by path from the top of the repository. asv writes into `results`."""
    config = {
        "version": 1,
        "project": project,
        "repo": ".",
        "branches": ["HEAD"],
        "benchmark_dir": str(suite),
        "environment_type": "existing",
        "launch_method": "forkserver",
        "env_dir": ".asv/env",
        "results_dir": RESULTS,
        "html_dir": ".asv/html",
    }
    templates = resources.files(__package__) / "templates"
    workflow = (templates / "benchmarks.yml").read_text()
    gpu_extras = "[cuda13,profile]" if extra == "cuda13" else f"[{extra}]"  # CUPTI 13 only
    for variable, extras in (("GPU_INSTALL", gpu_extras), ("REPORT_INSTALL", "")):
        requirement = json.dumps(f"{installation.DISTRIBUTION}{extras} @ {url}")
        workflow = re.sub(rf"(?<= {variable}: )\S+", requirement.replace("\\", r"\\"), workflow)
    workflow = workflow.replace("\nenv:\n", f"\nenv:\n{IMPORT_FROM_CHECKOUT}", 1)
    if branch != "main":
        workflow = workflow.replace("push to main", f"push to {branch}", 1)
        workflow = workflow.replace("branches: [main]", f"branches: [{json.dumps(branch)}]", 1)
    if Path(results) != Path(RESULTS):
        workflow = workflow.replace(f"path: {RESULTS}", f"path: {json.dumps(results)}", 1)
    return {
        Path("asv.conf.json"): json.dumps(config, indent=4) + "\n",
        suite / "__init__.py": "",
        suite / "example.py": (templates / "example.py.txt").read_text(),
        WORKFLOW: workflow,
    }


def main_branch(top: Path) -> str:
    """The remote's default branch, else a local one of a usual name, else the current one."""
    questions = (
        ("symbolic-ref", "refs/remotes/origin/HEAD"),
        ("rev-parse", "--verify", "--symbolic-full-name", "refs/heads/main"),
        ("rev-parse", "--verify", "--symbolic-full-name", "refs/heads/master"),
        ("symbolic-ref", "HEAD"),
    )
    for question in questions:
        with contextlib.suppress(UserError):
            return re.sub("^refs/(heads|remotes/origin)/", "", checkout.git(top, *question).strip())
    return "main"


def source_url(source: str | None) -> str:
    """Where to install Lookback from, as pip spells it. Never a name, which could be anyone's."""
    url = _own_url() if source is None else source
    if "://" not in url:
        if not url or not Path(url).expanduser().exists():
            raise UserError(f"--from {url!r} is neither a URL nor a path that exists")
        return Path(url).expanduser().resolve().as_uri()
    parts = re.fullmatch(r"([a-z+]+)://(?:([^/@\s]*)@)?[^\s${}]+", url)
    if parts is None:
        raise UserError("--from is not a valid URL")
    scheme, user = parts.groups()
    if user and "ssh" not in scheme:  # there it is a password or a token, and would be committed
        raise UserError("the source's URL holds credentials; give one without them to --from")
    is_clone = scheme in ("http", "https", "ssh", "git") and not url.endswith(ARCHIVES)
    return f"git+{url}" if is_clone else url


def _own_url() -> str:
    try:
        record = metadata.distribution(installation.DISTRIBUTION).read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        record = None
    if record:
        origin = json.loads(record)
        if vcs := origin.get("vcs_info"):
            return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
        return origin["url"]
    if installation.project_version(installation.HOME):
        return str(installation.HOME)
    raise UserError("cannot tell where this Lookback came from; give a path or git URL to --from")
