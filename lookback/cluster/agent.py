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

from reports.errors import UserError

from ..run import installation
from ..run.launch import event_printer
from ..run.runner import Runner, hardware_of
from .archives import UnpackedProject, revision_from

Emit = Callable[..., None]


def _work(job: dict[str, Any], emit: Emit) -> None:
    sources = UnpackedProject(Path.cwd(), job["project"])
    os.chdir(sources.tree)
    probe = _take_gpu(job["slot"])
    runner = Runner(sources, probe, lock_host=True)
    if "revision" not in job:
        emit("survey", probe=probe, definitions=runner.definitions)
        return
    if hardware_of(probe) != hardware_of(job["probe"]):
        raise UserError("its GPU, driver or CuPy has changed during this run")
    runner.definitions = job["definitions"]
    revision = revision_from(job["revision"])
    with runner.turn(lambda text: emit("status", text=text)):
        for event in runner.measure(revision, job["todo"], **job["options"]):
            if isinstance(event, str):
                emit("status", text=event)
            else:
                emit("case", case=dataclasses.asdict(event))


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
        _work(json.load(sys.stdin), event_printer())
    except (UserError, OSError) as error:
        sys.exit(str(error))
