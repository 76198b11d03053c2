"""The cases of a class, and how one process names a case to another."""

import inspect
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from types import FunctionType
from typing import Any

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_BRACES = re.compile(r"(?<=\{)[^{}]*(?=\})")


def _axes(params: Sequence[Any]) -> list[Any]:
    """As in asv, a flat list is a single parameter."""
    params = list(params)
    return [params] if params and not isinstance(params[0], list | tuple) else params


def lists_shapes(cls: Any) -> bool:
    """asv takes `[(8, 8), (16, 4)]` for two parameters. Where there is one, they are its values."""
    if len(_axes(cls.params)) < 2:
        return False
    takes = list(inspect.signature(cls.run).parameters.values())[1:]
    if any(each.kind is each.VAR_POSITIONAL for each in takes):
        return len(cls.param_names) == 1 and all(isinstance(each, tuple) for each in cls.params)
    return len(takes) == 1 and isinstance(inspect.getattr_static(cls, "run"), FunctionType)


def combinations(params: Sequence[Any]) -> list[tuple[Any, ...]]:
    """The cases in asv's order."""
    return list(itertools.product(*_axes(params)))


def labels(params: Sequence[Any]) -> list[list[str]]:
    """Each value as asv lists it: its repr without addresses, and a number if it has a twin."""
    found = []
    for axis in _axes(params):
        texts = [_ADDRESS.sub("", repr(value)) for value in axis]
        counts, twins = Counter(texts), {text: itertools.count() for text in texts}
        found.append([f"{t} ({next(twins[t])})" if counts[t] > 1 else t for t in texts])
    return found


def find_case(params: Sequence[Any], wanted: Sequence[str]) -> tuple[Any, ...] | None:
    """The case with these labels. Its position may differ between processes and commits."""
    axes = _axes(params)
    if len(axes) != len(wanted):
        return None
    case = []
    for axis, texts, label in zip(axes, labels(params), wanted, strict=True):
        if label not in texts:
            texts, label = list(map(_in_order, texts)), _in_order(label)
        if texts.count(label) != 1:
            return None
        case.append(list(axis)[texts.index(label)])
    return tuple(case)


def _in_order(label: str) -> str:
    """A value that is itself a set prints differently in each process."""
    return _BRACES.sub(lambda items: ", ".join(sorted(items[0].split(", "))), label)
