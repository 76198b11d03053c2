"""Imports run one way, as docs/architecture.md draws them. Those inside functions count too."""

import ast
import graphlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# Lowest first. A part may import its own layer and those below. * stands for the unlisted ones.
LAYERS = {
    "primitives": [
        "errors dtypes host_time",
        "jit",
        "runtime",
        "arguments memory known_calls",
        "call_path verify",
        "*",
        "scopes profiler precompile",
        "__init__",
    ],
    "benchmarks": ["harness", "inputs peers", "*"],
    "reports": [
        "errors text",
        "results",
        "settings",
        "analysis",
        "* results.table",
        "report",
        "__init__ __main__",
    ],
    "lookback": ["__init__", "run", "cluster gate importing init", "cli"],
    "pytest_lookback": ["*"],
}
# The benchmarks import `primitives` only by name, as each case starts, since the commit being
# measured may lack it.
MAY_USE = {"lookback": {"primitives", "benchmarks", "lookback_bench", "reports"}}
MAY_USE["pytest_lookback"] = {"lookback"}
FORMAT = "benchmarks.harness.format."  # below all that write or read results
ENTRY_POINT = ("reports.__main__", "lookback.cli.main")  # `python -m reports`
FOREIGN = {
    "primitives": {"asv", "distributed", "jax", "torch", "warp"},
    "benchmarks": {"distributed", "pandas"},
    "reports": {"cupy", "torch", "warp"},
    "lookback": {"cupy", "torch", "warp"},
    "pytest_lookback": {"cupy", "numpy", "torch", "warp"},
}


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


FILES = {module_name(path): path for top in LAYERS for path in (ROOT / top).rglob("*.py")}


def imports_of(module, source):
    """Our own modules by their file's name, and others by their top-level package."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = module.split(".")[: -node.level] if node.level else []
            names += [".".join(filter(None, [*base, node.module, a.name])) for a in node.names]
    found = set()
    for name in names:
        parent = name.rpartition(".")[0]
        ours = (n for n in (name, f"{name}.__init__", parent, f"{parent}.__init__") if n in FILES)
        found.add(next(ours, name.partition(".")[0]))
    return found - {module}


GRAPH = {module: imports_of(module, path.read_text()) for module, path in FILES.items()}


def rank(module):
    top, *parts = module.split(".")
    ranks = {name: index for index, layer in enumerate(LAYERS[top]) for name in layer.split()}
    return next(ranks[name] for name in (".".join(parts), parts[0], "*") if name in ranks)


def is_allowed(module, target):
    here, there = module.partition(".")[0], target.partition(".")[0]
    if here == there:
        return rank(target) <= rank(module)
    if target.startswith(FORMAT):
        return here != "primitives"
    ours = {*LAYERS, "lookback_bench", "tests", "tools"} - MAY_USE.get(here, set())
    return (module, target) == ENTRY_POINT or there not in ours | FOREIGN[here]


def test_no_module_imports_from_above_or_from_another_package():
    pairs = [(module, target) for module, targets in GRAPH.items() for target in targets]
    assert [pair for pair in pairs if not is_allowed(*pair)] == []


def test_reports_start_no_program_but_git_to_read_the_order_of_commits():
    # `load_results` promises that order, and is called with no command around it to supply it.
    starters = {module for module, targets in GRAPH.items() if "subprocess" in targets}
    assert {m for m in starters if m.startswith("reports.")} == {"reports.analysis.ancestry"}


def test_the_format_imports_only_itself_and_the_standard_library():
    targets = {t for module in GRAPH if module.startswith(FORMAT) for t in GRAPH[module]}
    assert {t for t in targets if not t.startswith(FORMAT)} <= sys.stdlib_module_names


def test_no_modules_import_each_other():
    assert set(graphlib.TopologicalSorter(GRAPH).static_order()) >= set(FILES)


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("primitives.runtime.launch", "def f():\n    from ..scan import rows"),
        ("primitives.scan.host", "from .. import array_scan"),
        ("primitives.scan.rows", "import reports.text"),
        ("benchmarks.scan", "from primitives.runtime import cuda"),
        ("reports.analysis.steps", "from reports.dashboard.pages import Pages"),
        ("reports.report", "import cupy"),
        ("reports.report", "from lookback.run import locks"),
        ("lookback.run.store", "from ..cli import main"),
    ],
)
def test_a_wrong_import_would_be_found(module, source):
    (target,) = imports_of(module, source)
    assert not is_allowed(module, target)


def test_the_command_line_and_the_report_load_no_gpu_or_cluster_library():
    code = "import sys, lookback.cli.main, reports.report; print(*sys.modules)"
    env = {**os.environ, "PYTHONPATH": f"{ROOT}:{os.environ.get('PYTHONPATH', '')}"}
    loaded = subprocess.check_output([sys.executable, "-c", code], env=env, text=True).split()
    assert "reports.dashboard.site" in loaded
    assert set(loaded) & {"cupy", "distributed", "primitives", "torch"} == set()
