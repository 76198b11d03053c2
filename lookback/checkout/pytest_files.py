"""The files of a project that may hold pytest benchmarks, found without importing any.

pytest's own settings would not do: benchmarks often lie outside `testpaths`, under other names.
"""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from lookback_bench.harness.git import ask_git, ask_top

from .files import files_outside_git

_FIXTURES = {"benchmark", "benchmark_weave", "codspeed_benchmark", "lookback"}
_MARK = re.compile(r"\bmark\.(codspeed_)?benchmark$")
_TEST_FILE = re.compile(r"test_.*|.*_test")
_TEST = re.compile("test|bench")
_BENCHMARKS = re.compile(r"bench(es|marks?|marking)?|perf(ormance)?")
_TESTS = re.compile(f"tests?|testing|{_BENCHMARKS.pattern}")
_HINT = re.compile(r"test|bench|perf", re.IGNORECASE)
_FOREIGN = re.compile(r"\..*|_?vendor(ed)?|third_?party|3rdparty|node_modules|site-packages")
_PROJECT_FILES = "pyproject.toml", "setup.py"

_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass
class TestFiles:
    """By their paths in the project."""

    __test__ = False

    #: Those that plainly hold benchmarks, with their functions. Each must be importable.
    sure: dict[str, list[str]] = field(default_factory=dict)
    #: Tests that may have the fixture or the marker from elsewhere, as from a base class.
    possible: list[str] = field(default_factory=list)

    @property
    def all(self) -> list[str]:
        return [*self.sure, *self.possible]


def project_folder(start: Path) -> Path:
    """The nearest with a package's metadata, or else the top of the repository."""
    top = ask_top(start)
    folders = [f for f in (start, *start.parents) if not top or f.is_relative_to(top)]
    named = (f for f in folders if any((f / name).is_file() for name in _PROJECT_FILES))
    return next(named, top or start)


def has_benchmarks(project: Path) -> bool:
    listed = ask_git(project, "ls-files", "-z", "-co", "--exclude-standard", "*.py")
    # Outside git it may be any folder, such as a home, which is too large to search.
    if not listed and not any(any(project.glob(p)) for p in (*_PROJECT_FILES, "test*", "bench*")):
        return False
    return bool(find_tests(project, listed.split("\0") if listed else None).sure)


def find_tests(project: Path, names: Iterable[str] | None = None) -> TestFiles:
    if names is None:
        names = (str(path.relative_to(project)) for path in files_outside_git(project))
    texts = {name: (project / name).read_bytes() for name in _own_tests(project, names)}
    fixtures, found = set(_FIXTURES), TestFiles()
    trees: dict[str, ast.Module] = {}
    while True:  # until every fixture that wraps another is known
        word = re.compile("|".join(["bench", *map(re.escape, fixtures)]).encode(), re.IGNORECASE)
        trees |= {
            n: _parse(text) for n, text in texts.items() if n not in trees and word.search(text)
        }
        wrappers = (f for tree in trees.values() for f in _asking(tree, fixtures))
        if not (new := {name for f in wrappers for name in _fixture_names(f)} - fixtures):
            break
        fixtures |= new
    for name in texts:
        path, tree = PurePath(name), trees.get(name, ast.Module([], []))
        tests = [f for f in _asking(tree, fixtures) if not _fixture_names(f)]
        marks = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
        is_marked = any(_MARK.search(ast.unparse(node)) for node in marks)
        is_test = _TEST_FILE.fullmatch(path.stem)
        if path.stem in ("conftest", "__init__"):
            continue
        # Any other file may be a helper, or a script that does its work as it is imported.
        functions = [node for node in ast.walk(tree) if isinstance(node, _Function)]
        timed = functions if is_marked else tests
        if (is_test and (tests or is_marked)) or any(_TEST.match(f.name) for f in timed):
            found.sure[name] = [function.name for function in functions]
        elif is_test and name in trees and not tree.body:  # it does not compile
            found.sure[name] = []
        elif is_test and (name in trees or "bench" in name):
            found.possible.append(name)
    return found


def suite_files(tests: TestFiles, names: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """What an older commit needs to run these tests. Each with whether it is part of the
    benchmarks, and not only a file among the other tests that they may use."""
    folders = {folder for name in tests.sure for folder in PurePath(name).parents}
    homes = {folder: folder.name for folder in folders if _TESTS.fullmatch(folder.name)}
    for name in names:
        path = PurePath(name)
        around = [homes[folder] for folder in path.parents if folder in homes]
        if name in tests.sure or (path.name == "conftest.py" and path.parent in folders):
            yield name, True
        elif around:
            yield name, any(map(_BENCHMARKS.fullmatch, around))


def _own_tests(project: Path, names: Iterable[str]) -> Iterator[str]:
    listed = ask_git(project, "config", "--file=.gitmodules", "--get-regexp", r"\.path$")
    submodules = [line.partition(" ")[2] for line in listed.splitlines()]
    for name in sorted(names):
        path = PurePath(name)
        is_ours = not any(map(_FOREIGN.fullmatch, path.parts))
        is_ours &= not any(map(path.is_relative_to, submodules))
        if path.suffix == ".py" and _HINT.search(name) and is_ours and (project / name).is_file():
            yield name


def _parse(text: bytes) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _asking(
    tree: ast.Module, fixtures: set[str]
) -> Iterator[ast.FunctionDef | ast.AsyncFunctionDef]:
    for node in (node for node in ast.walk(tree) if isinstance(node, _Function)):
        if fixtures & {arg.arg for arg in (*node.args.args, *node.args.kwonlyargs)}:
            yield node


def _fixture_names(function: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    """Empty unless it is a fixture."""
    marks = [node for node in function.decorator_list if "fixture(" in f"{ast.unparse(node)}("]
    words = (word for node in marks for word in getattr(node, "keywords", ()) if word.arg == "name")
    named = {str(word.value.value) for word in words if isinstance(word.value, ast.Constant)}
    return named or {function.name for _ in marks}
