"""Every use of a name that asv keeps private, which is why its version is pinned.

Each function imports its own part: a benchmark's process has asv_runner, but may lack asv.
"""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any

from .rows import Params


def run_script(
    arguments: list[str],
    *,
    discover: Callable[[list[str]], None],
    modules: Callable[..., Any],
    around_loading: Callable[..., Any],
    label: Callable[[object], str],
    choose_case: Callable[[Any, int, dict[Params, Any]], Any],
) -> None:
    """Stand in for asv's benchmark.py.

    `around_loading` is given asv's function that loads a benchmark, and then its arguments.
    `choose_case` is given a benchmark, a position and its cases' values, and returns one of those.
    """
    from asv_runner import discovery
    from asv_runner._aux import update_sys_path
    from asv_runner.benchmarks import _base
    from asv_runner.run import _run
    from asv_runner.server import _run_server
    from asv_runner.setup_cache import _setup_cache

    def set_case(benchmark: Any, position: int) -> None:
        names, values = itertools.product(*benchmark.params), itertools.product(*benchmark._params)
        cases = dict(zip(names, values, strict=True))
        benchmark._current_params = choose_case(benchmark, position, cases)

    usual = discovery._get_benchmark
    discovery.disc_modules = modules
    discovery._get_benchmark = lambda *found: around_loading(usual, *found)
    _base._repr_no_address, _base.Benchmark.set_param_idx = label, set_case
    # It parses the whole file, for each row of a class.
    _base.get_setup_cache_key = functools.cache(_base.get_setup_cache_key)
    command, *rest = arguments
    if command == "discover":
        update_sys_path(rest[0])
    commands = {"setup_cache": _setup_cache, "run": _run, "run_server": _run_server}
    {"discover": discover, **commands}[command](rest)


def take_over_runner(script: str) -> dict[tuple[str, int], Any]:
    """Have asv run benchmarks by this script. Gives a dictionary that fills with each case's own
    result and output, by name and position, since asv joins those of a whole benchmark."""
    from asv import runner

    kept, usual = {}, runner._run_benchmark_single_param

    def run_case(benchmark: Mapping[str, Any], spawner: Any, index: int, **options: Any) -> Any:
        kept[benchmark["name"], index] = result = usual(benchmark, spawner, index, **options)
        return result

    runner._run_benchmark_single_param, runner.BENCHMARK_RUN_SCRIPT = run_case, script
    return kept


def set_statistics(results: Any, name: str, size: int, by_position: Mapping[int, Any]) -> None:
    """asv has no public way to take statistics without their samples."""
    known = results._stats[name] or [None] * size
    results._stats[name] = [by_position.get(index, old) for index, old in enumerate(known)]
