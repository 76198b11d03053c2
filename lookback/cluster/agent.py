"""The process that does one job on a worker: describe its hardware and suite, or measure a commit.

The job is on stdin, the archives are unpacked in the current folder, and events go to stdout.
"""

import dataclasses
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lookback_bench.harness.errors import UserError
from lookback_bench.harness.process.events import line_printer

from ..run import suite
from ..run.runner import Runner, hardware_of
from ..system import installation
from .archives import UnpackedProject, revision_from

Emit = Callable[..., None]


def _work(job: dict[str, Any], emit: Emit) -> None:
    sources = UnpackedProject(Path.cwd(), job["project"])
    os.chdir(sources.tree)
    probe = _take_gpu(job["slot"])
    runner = Runner(sources, probe, lock_host=True)

    def say(text: str) -> None:
        emit("status", text=text)

    if "revision" not in job:
        current = runner.listing(sources.working_tree, lambda _: None)
        emit("survey", probe=probe, versions=runner.platform.versions, listing=vars(current))
        return
    if (hardware_of(probe), runner.platform.versions) != (
        hardware_of(job["probe"]),
        job["versions"],
    ):
        raise UserError("its GPU, driver or installed packages have changed during this run")
    runner.listings[sources.working_tree.commit] = suite.Listing(**job["listing"])
    revision = revision_from(job["revision"])
    listing = runner.listing(revision, say)
    emit("definitions", definitions=listing.definitions)
    wanted = suite.select(listing.definitions, job["bench"], job["options"]["quick"])
    todo = suite.without(listing.definitions, wanted, set(job["done"]))
    with runner.turn(say):
        for event in runner.measure(revision, todo, **job["options"]):
            if isinstance(event, str):
                say(event)
            else:
                emit(type(event).__name__, case=dataclasses.asdict(event))
    emit("notes", notes=listing.notes)


def _take_gpu(slot: int) -> dict[str, str]:
    """Workers that see the same GPUs have different slots, and so spread over them."""
    probe = installation.probe()
    count = probe["gpus"].count(",") + 1
    if slot % count:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        names = visible.split(",") if visible else range(count)
        os.environ["CUDA_VISIBLE_DEVICES"] = str(names[slot % count]).strip()
        probe = installation.probe()
    if probe["problem"]:
        raise UserError(probe["problem"])
    return probe


def main() -> None:
    try:
        write = line_printer()
        _work(json.load(sys.stdin), lambda event, **fields: write({"event": event, **fields}))
    except (UserError, OSError) as error:
        sys.exit(str(error))
