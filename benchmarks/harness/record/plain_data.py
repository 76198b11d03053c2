"""Dataclasses from the JSON that `dataclasses.asdict` made of them, to cross between processes.

Not pickle: the two ends may have imported the harness under different names.
"""

import dataclasses
import enum
import functools
import types
import typing
from typing import Any

_hints = functools.cache(typing.get_type_hints)


def rebuild(kind: Any, data: Any) -> Any:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if data is None:
        return None
    if origin is types.UnionType:  # with None
        return rebuild(parts[0], data)
    if origin is dict:
        return {key: rebuild(parts[1], value) for key, value in data.items()}
    if origin in (list, tuple):
        return origin(rebuild(parts[0], item) for item in data)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: rebuild(_hints(kind)[name], value) for name, value in data.items()})
    return kind(data) if isinstance(kind, enum.EnumType) else data
