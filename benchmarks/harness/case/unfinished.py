"""A call that returns a coroutine or a generator has done nothing yet. This runs it to its end."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Generator
from concurrent.futures import Future
from typing import Any

_ITERATORS = (Generator, map, filter)


def is_unfinished(result: object) -> bool:
    kinds = (*_ITERATORS, AsyncIterator, Future)
    return isinstance(result, kinds) or inspect.isawaitable(result)


class Finisher:
    """One event loop for all the methods of a case, since they may share what is bound to it."""

    def __init__(self) -> None:
        self._runner = asyncio.Runner()

    def finish(self, result: Any) -> Any:
        """The final value. That of a generator is the last that it yields."""
        while is_unfinished(result):
            if isinstance(result, _ITERATORS):
                items, result = result, None
                for item in items:
                    result = self.finish(item)
            elif isinstance(result, Future):
                result = result.result()
            else:
                work = _last(result) if isinstance(result, AsyncIterator) else result
                result = self._runner.get_loop().run_until_complete(work)
        return result

    def close(self) -> None:
        self._runner.close()


async def _last(items: AsyncIterator[Any]) -> Any:
    last = None
    async for item in items:
        last = item
    return last
