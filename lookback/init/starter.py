"""The files that `lookback init` puts in someone else's repository."""

import contextlib
import json
import os
import re
from importlib import metadata
from pathlib import Path

import jinja2

from lookback_bench.harness.errors import UserError
from lookback_bench.harness.git import git

from ..checkout.config import configs_below, find_config
from ..system import installation

ARCHIVES = (".whl", ".zip", ".tar.gz")
TEMPLATES = Path(__file__).with_name("templates")
WORKFLOW = Path(".github/workflows/benchmarks.yml")


def starter_files(
    top: Path, folder: Path, suite: Path | None, results: Path, url: str, extra: str
) -> dict[Path, str]:
    """Their texts, by path from `top`. `suite` and `results` are as asv sees them from `folder`.

    A pytest suite has no such folder, and needs only the workflow.
    """
    config = {
        "version": 1,
        "project": top.name,
        "repo": ".",
        "branches": ["HEAD"],
        "benchmark_dir": str(suite),
        "environment_type": "existing",
        "launch_method": "forkserver",
        "env_dir": ".asv/env",
        "results_dir": str(results),
        "html_dir": ".asv/html",
    }
    gpu_extras = "[cuda13,profile]" if extra == "cuda13" else f"[{extra}]"  # CUPTI 13 only
    workflow = render_workflow(
        gpu_install=f"{installation.DISTRIBUTION}{gpu_extras} @ {url}",
        report_install=f"{installation.DISTRIBUTION} @ {url}",
        install_project=True,
        pytest=suite is None,
        branch=main_branch(top),
        folder=str(folder),
        results=os.path.normpath(folder / results),
    )
    if suite is None:
        return {WORKFLOW: workflow}
    return {
        folder / "asv.conf.json": json.dumps(config, indent=4) + "\n",
        folder / suite / "__init__.py": "",
        folder / suite / "example.py": (TEMPLATES / "example.py.txt").read_text(),
        WORKFLOW: workflow,
    }


def render_workflow(**values: object) -> str:
    # Jinja's usual braces are GitHub's too.
    environment = jinja2.Environment(
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.from_string((TEMPLATES / "benchmarks.yml.jinja").read_text()).render(values)


def existing_config(top: Path) -> Path | None:
    """The one that `lookback run` would use here, or else the repository's outermost."""
    nearest = find_config(Path.cwd())
    if nearest and nearest.is_relative_to(top):
        return nearest
    outermost = configs_below(top)
    if len({path.parent for path in outermost}) > 1:
        folders = " and ".join(os.path.relpath(path.parent) for path in outermost)
        raise UserError(f"there are suites in {folders}; run init in the one that CI should use")
    return next(iter(outermost), None)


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
            return re.sub("^refs/(heads|remotes/origin)/", "", git(top, *question).strip())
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
