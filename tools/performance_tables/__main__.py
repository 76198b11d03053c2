"""Writes the tables of docs/performance.md from the results of one `lookback run --peers`.

python -m tools.performance_tables .asv/results --cub "cuda-cccl 1.2.1"
"""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from lookback_bench.harness.errors import UserError

from .page import rewritten
from .run import Run
from .tables import TABLES, hardware

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path, help="the results folder")
    parser.add_argument("--commit", default="", help="the start of a hash, if it holds several")
    parser.add_argument("--cub", default="", help="CUB's version, which a run does not record")
    parser.add_argument("--page", type=Path, default=PAGE, help="the page to rewrite in place")
    options = parser.parse_args(arguments)
    tables = dict(TABLES)
    tables["hardware"] = partial(hardware, cub=options.cub)
    try:
        page = options.page.read_text(encoding="utf-8")
        text = rewritten(page, Run(options.results, options.commit), tables)
        options.page.write_text(text, encoding="utf-8")
    except (UserError, OSError) as error:
        raise SystemExit(f"{options.page.name} was not written: {error}") from None
    print(f"Wrote {len(tables)} tables into {options.page}")


if __name__ == "__main__":
    main()
