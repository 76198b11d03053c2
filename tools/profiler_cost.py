"""Wall time of a small scan in each state of the profiler, on a GPU.

Each state has a process of its own. They take turns on one core, so that drift hits all alike.
Run as: python -m tools.profiler_cost
"""

import contextlib
import multiprocessing
import os
import statistics
import time
from multiprocessing.connection import Connection

CALLS, ROUNDS = 300, 100
STATES = [
    "never enabled",
    "enabled",
    "after disable()",
    "in record_activity()",
    "after record_activity()",
]


def serve(state: str, pipe: Connection, core: int) -> None:
    import cupy

    from primitives import array_scan, profiler

    values, out = cupy.ones(1024, "i4"), cupy.empty(1024, "i4")

    def sample() -> float:
        start = time.perf_counter()
        for _ in range(CALLS):
            array_scan(values, out)
        seconds = time.perf_counter() - start
        cupy.cuda.Device().synchronize()
        return seconds / CALLS * 1e6

    with contextlib.ExitStack() as on:
        if "record_activity" in state:
            on.enter_context(profiler.record_activity())
        elif state != "never enabled":
            profiler.enable()
            on.callback(profiler.disable)
        sample()
        if state.startswith("after"):
            on.close()
        os.sched_setaffinity(0, {core})
        while pipe.recv():
            sample()  # the GPU has just served another process
            pipe.send(sample())


def main() -> None:
    pipes, core = {}, max(os.sched_getaffinity(0))
    for state in STATES:
        pipes[state], theirs = multiprocessing.Pipe()
        multiprocessing.Process(target=serve, args=(state, theirs, core)).start()
        theirs.close()
    samples: dict[str, list[float]] = {state: [] for state in STATES}
    try:
        for _ in range(ROUNDS):
            for state, pipe in pipes.items():
                pipe.send(True)
                samples[state].append(pipe.recv())
    finally:
        for pipe in pipes.values():
            with contextlib.suppress(OSError):
                pipe.send(False)
    for state, times in samples.items():
        print(f"{state:24} least {min(times):5.1f} us, median {statistics.median(times):5.1f} us")


if __name__ == "__main__":
    main()
