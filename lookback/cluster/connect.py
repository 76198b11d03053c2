"""Reach a scheduler, or start a cluster on this machine."""

import contextlib
import logging
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from lookback_bench.harness.errors import UserError

LOOPBACK = "127.0.0.1"
LONGEST_CONNECT = 10  # seconds
# Ctrl-C is for the client, which then closes the workers. They would each print a traceback.
_LEAVE_TERMINAL = "import os\nos.setpgrp()"


def require_dask() -> None:
    if not find_spec("distributed"):
        raise UserError(
            "--scheduler and --workers need Dask. "
            'In a clone of Lookback, run: pip install ".[cluster]"'
        )


@contextlib.contextmanager
def open_client(scheduler: str | None, workers: int, wait: float) -> Iterator[Any]:
    """A client of `scheduler`, or else of a new cluster of `workers` that ends with it."""
    from distributed import Client

    with contextlib.ExitStack() as stack:
        # Dask logs a traceback for every lost connection, which the run reports in a line.
        logging.disable()
        stack.callback(logging.disable, logging.NOTSET)
        if scheduler is None:
            scheduler = stack.enter_context(_local_cluster(workers))
        try:
            timeout = min(max(wait, 1), LONGEST_CONNECT)
            client = Client(scheduler, timeout=timeout, set_as_default=False)
        except Exception as error:  # each part of an address has its own kind of error
            raise UserError(
                f"cannot reach a Dask scheduler at {scheduler!r}: {error}\n"
                "An address looks like tcp://HOST:8786."
            ) from None
        stack.callback(client.close)
        yield client


@contextlib.contextmanager
def _local_cluster(workers: int) -> Iterator[str]:
    import dask
    from distributed import LocalCluster

    with dask.config.set({"distributed.nanny.pre-spawn-environ": {}}):
        try:
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=0,
                silence_logs=logging.CRITICAL,
                preload=_LEAVE_TERMINAL,
                # Whoever reaches one of these ports can run code as this user.
                host=LOOPBACK,
                dashboard_address=f"{LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
            )
        except RuntimeError as error:
            raise UserError(f"cannot start local workers: {error.__cause__ or error}") from None
        with cluster:
            yield cluster.scheduler_address
