"""Let a benchmark file load at a commit that lacks something it names.

A commit may add a function and import it at the top of a file. At the commit before, that name is
bound to a `Missing`, so that only the cases which use it fail, and the others are still compared.
"""

import ast
import sys
from types import CodeType
from typing import Any, NoReturn

MISSING = "<missing at this commit>"

_SPECIAL_METHODS = (
    "call bool len iter contains getitem setitem int float index str format neg eq ne lt le gt ge "
    "add radd sub rsub mul rmul truediv rtruediv floordiv mod pow matmul enter fspath mro_entries"
)


class Missing:
    """Leaving the name unbound would not do: a builtin such as `sum` could take its place."""

    def __init__(self, error: Exception) -> None:
        kind = "" if isinstance(error, ImportError) else f"{type(error).__name__}: "
        self._cause = f"{kind}{error}"

    def __repr__(self) -> str:
        return MISSING

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # asv and `inspect` probe whatever a module holds
            raise AttributeError(name)
        self._fail()

    def _fail(self, *_: object, **__: object) -> NoReturn:
        raise ImportError(self._cause)


for _name in _SPECIAL_METHODS.split():
    setattr(Missing, f"__{_name}__", Missing._fail)


def bind_missing(scope: dict[str, Any], names: list[str]) -> None:
    """Called in the `except` that guards a statement."""
    error = sys.exception()
    assert isinstance(error, Exception)
    for name in names:
        package, dot, _ = name.partition(".")
        # `import a.b` also gives `a`, which the older cases may use.
        scope[package] = sys.modules[package] if dot and package in sys.modules else Missing(error)


def compile_with_gaps(source: bytes, path: str) -> CodeType:
    module = ast.parse(source, path)
    module.body = _guarded(module.body)
    return compile(ast.fix_missing_locations(module), path, "exec", dont_inherit=True)


def _guarded(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Only statements that just bind names. To go on without any other could change the cases."""
    body: list[ast.stmt] = []
    for statement in statements:
        if isinstance(statement, ast.If):
            statement.body, statement.orelse = _guarded(statement.body), _guarded(statement.orelse)
        for part in _one_import_each(statement):
            names = _names_bound(part)
            body.append(_try(part, names) if names else part)
    return body


def _one_import_each(statement: ast.stmt) -> list[ast.stmt]:
    if not isinstance(statement, ast.Import | ast.ImportFrom):
        return [statement]
    return [type(statement)(**{**vars(statement), "names": [alias]}) for alias in statement.names]


def _names_bound(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.ImportFrom(module="__future__") | ast.ImportFrom(names=[ast.alias(name="*")]):
            return []
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return [alias.asname or alias.name]
        case ast.ClassDef(name=name) | ast.FunctionDef(name=name):
            return [name]
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
    return []


def _try(statement: ast.stmt, names: list[str]) -> ast.stmt:
    call = ast.parse(f"__import__('sys').modules[{__name__!r}].bind_missing(globals(), {names!r})")
    handler = ast.ExceptHandler(ast.Name("Exception", ast.Load()), None, call.body)
    return ast.copy_location(ast.Try([statement], [handler], [], []), statement)
