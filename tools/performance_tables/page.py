"""Rewrites the marked regions of a page."""

import re
from collections.abc import Callable, Mapping

from lookback_bench.harness.errors import UserError

from .run import Missing, Run

_REGION = re.compile(r"^<!-- table: (\w+) -->\n(?:(?!<!-- table).)*?^<!-- end -->$", re.M | re.S)


def rewritten(page: str, run: Run, tables: Mapping[str, Callable[[Run], str]]) -> str:
    """All the regions or none, since the page says that they come from one run."""
    marked = _REGION.findall(page)
    if sorted(marked) != sorted(tables) or page.count("<!-- table:") != len(marked):
        odd = sorted(name for name in {*marked, *tables} if marked.count(name) != (name in tables))
        raise UserError(
            "the page must have `<!-- table: NAME -->` and then `<!-- end -->` once for each "
            f"table, and for nothing else. Look at: {', '.join(odd) or 'its other marks'}"
        )
    texts, gaps = {}, []
    for name in marked:
        try:
            texts[name] = tables[name](run)
        except Missing as error:
            gaps.append(f"  {name}: {error}")
    if gaps:
        raise UserError("\n".join(["the run lacks what these tables want:", *gaps]))
    return _REGION.sub(lambda x: f"<!-- table: {x[1]} -->\n\n{texts[x[1]]}\n\n<!-- end -->", page)
