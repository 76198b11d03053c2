"""A commit's own benchmark files, with what the working tree has added to them since.

Code under test may lie among the benchmarks, so a commit's own definitions stand. Yet a new
benchmark, method or parameter should measure old commits too.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import decode_source

# What says which cases there are, and how they are run, but not what their work is.
_SETTINGS = {"params", "param_names", "quick_params", "timeout", "isolate", "record_kernels"}
# One that a commit did without stays out, since it was written for another `run`.
_STEPS = {"setup", "run", "restore", "check", "teardown"}
# asv's own kinds. It takes any edit of one for a new version of it.
_PLAIN = re.compile(r"(time|timeraw|mem|peakmem|track)_|(Time|Timeraw|Mem|PeakMem|Track)[A-Z_]")

Edit = tuple[int, int, str]  # replaces the lines from one number up to another


@dataclass
class Merged:
    text: str
    is_current: bool = False  # it does just what the working tree's file does
    #: The benchmarks that are the working tree's, since it gives them another version.
    renewed: dict[str, str] = field(default_factory=dict)  # each with the commit's own text


def merge(own: bytes, current: bytes) -> Merged | None:
    """None if either is no Python."""
    try:
        old, new = _Source(decode_source(own)), _Source(decode_source(current))
    except (SyntaxError, ValueError):
        return None
    known = {name: node for node in old.body for name in _names(node)}
    listed = _listed_in_settings(new.body)
    edits: list[Edit] = []
    merged, pending = Merged(""), ""
    for node in new.body:
        names = _names(node)
        if any(name.partition(".")[0] in merged.renewed for name in names):
            continue  # it came with its function
        theirs = next((known[name] for name in sorted(names) if name in known), None)
        if isinstance(node, ast.ImportFrom) and node.module == "__future__":
            edits += [(0, 0, new.text(node))] * bool(names - known.keys())
        elif isinstance(node, ast.Import | ast.ImportFrom):
            pending += new.text(node) * bool(names - known.keys())
        elif theirs is None:
            pending += new.text(node) * bool(names)
        else:
            start, stop = _span(theirs)
            edits.append((start, start, pending))
            pending = ""
            if _is_renewed(theirs, node):
                merged.renewed[min(names)] = old.text(theirs)
                own_lines = map(new.text, [node, *_attributes(new.body, min(names))])
                edits.append((start, stop, "".join(own_lines)))
                edits += [(*_span(each), "") for each in _attributes(old.body, min(names))]
            elif names <= listed and _is_list(node) and names == _names(theirs):
                edits.append((start, stop, new.text(node)))
            elif isinstance(node, ast.ClassDef) and isinstance(theirs, ast.ClassDef):
                edits += _class_edits(theirs, node, new)
    lines = [*old.lines, pending]
    # From the end, so that the numbers hold. Of two edits at one line, the first ends up first.
    for start, stop, text in sorted(dict.fromkeys(edits), key=lambda edit: edit[:2])[::-1]:
        lines[start:stop] = [text]
    merged.text = "".join(lines)
    try:
        compile(merged.text, "", "exec", dont_inherit=True)
        merged.is_current = [*map(ast.dump, _Source(merged.text).body)] == [
            *map(ast.dump, new.body)
        ]
    except SyntaxError:  # as where several statements share a line
        merged.text, merged.renewed = "".join(old.lines), {}
    return merged


class _Source:
    def __init__(self, text: str) -> None:
        self.body = ast.parse(text).body
        self.lines = [f"{line}\n" for line in text.removesuffix("\n").split("\n")]

    def text(self, node: ast.stmt, indent: int | None = None) -> str:
        if indent not in (None, node.col_offset):
            return "".join(
                f"{' ' * (indent or 0)}{line}\n" for line in ast.unparse(node).split("\n")
            )
        return "".join(self.lines[slice(*_span(node))])


def _span(node: ast.stmt) -> tuple[int, int]:
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
    return first - 1, node.end_lineno or first


def _names(node: ast.AST) -> set[str]:
    """Those that a statement binds, such as `f` and `f.unit`."""
    match node:
        case ast.ClassDef(name=name) | ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
            return {name}
        case ast.alias(name=name, asname=alias):
            return {alias or name} - {"*"}
        case ast.Name(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
            return {ast.unparse(node)}
        case ast.comprehension():
            return set()
    return {name for child in ast.iter_child_nodes(node) for name in _names(child)}


def _attributes(body: list[ast.stmt], owner: str) -> list[ast.stmt]:
    """As asv's `track_size.unit = "bytes"`."""
    return [node for node in body if any(name.startswith(f"{owner}.") for name in _names(node))]


def _is_setting(node: ast.stmt) -> bool:
    return any(name.rpartition(".")[2] in _SETTINGS for name in _names(node))


def _listed_in_settings(body: list[ast.stmt]) -> set[str]:
    """The settings of functions, and the names from which any settings are made."""
    inner = (each for node in body if isinstance(node, ast.ClassDef) for each in node.body)
    settings = [node for node in (*body, *inner) if _is_setting(node)]
    used = (each for node in settings for each in ast.walk(node) if isinstance(each, ast.Name))
    return {each.id for each in used}.union(*map(_names, settings))


def _is_list(node: ast.stmt) -> bool:
    """A number that a list of parameters uses may size the work too, and so stays the commit's."""
    lists = ast.List, ast.Tuple, ast.ListComp
    return isinstance(node, ast.Assign) and (_is_setting(node) or isinstance(node.value, lists))


def _member(owner: ast.stmt, name: str) -> str:
    members = owner.body if isinstance(owner, ast.ClassDef) else []
    return "".join(ast.dump(node) for node in members if name in _names(node))


def _is_renewed(old: ast.stmt, new: ast.stmt) -> bool:
    if not isinstance(new, ast.ClassDef | ast.FunctionDef) or ast.dump(old) == ast.dump(new):
        return False
    if isinstance(new, ast.FunctionDef):
        return bool(_PLAIN.match(new.name))
    methods = [node.name for node in new.body if isinstance(node, ast.FunctionDef)]
    is_plain = "run" not in methods and any(map(_PLAIN.match, methods))
    is_plain &= all(ast.unparse(base) == "object" for base in new.bases)
    return is_plain or _member(old, "version") != _member(new, "version")


def _class_edits(old: ast.ClassDef, new: ast.ClassDef, source: _Source) -> Iterator[Edit]:
    """A later member takes the place of an earlier one. Other parameters need other methods."""
    known = {name for node in old.body for name in _names(node)}
    fits = _arity(old) == _arity(new)
    if fits and old.body[0].lineno > old.lineno:
        for node in new.body:
            names = _names(node)
            changed = _is_setting(node) and _member(old, min(names)) != _member(new, min(names))
            if names and (changed or not names & (known | _STEPS)):
                yield _span(old)[1], _span(old)[1], source.text(node, old.body[0].col_offset)


def _arity(owner: ast.ClassDef) -> list[int]:
    runs = (node for node in owner.body if isinstance(node, ast.FunctionDef) and node.name == "run")
    return [len(run.args.args) for run in runs]
