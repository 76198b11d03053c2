"""The new process of `costs.FirstCall`: prints the seconds that one primitive's first call took."""

import sys
from time import perf_counter

from . import costs
from .harness.timing.backend import open_backend


def main(name: str) -> None:
    backend = open_backend()
    case = costs.prepared(backend, *costs.TYPICAL[name], 2**20)
    backend.synchronize()
    start = perf_counter()
    case.run()
    backend.synchronize()
    seconds = perf_counter() - start
    case.check()
    print(seconds)


if __name__ == "__main__":
    main(sys.argv[1])
