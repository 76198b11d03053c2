"""What a value depends on besides its commit, and the names that asv files it under."""

import dataclasses
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from packaging.utils import canonicalize_name

from lookback_bench.harness.asv.reading import decode
from lookback_bench.harness.record import machine
from lookback_bench.harness.record.machine import Hardware

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
# asv would put the interpreter's path here, and so split the history when a checkout moves.
ENVIRONMENT = f"existing-py{PYTHON}"


def machine_name(hardware: Hardware) -> str:
    model = re.sub(r"\((R|TM)\)", "", hardware.model)
    return re.sub(r"[^A-Za-z0-9.]+", "-", f"{hardware.backend} {model}").strip("-.")


@dataclasses.dataclass(frozen=True)
class Platform:
    """All that a value depends on, besides the commit and the card."""

    hardware: Hardware
    versions: Mapping[str, str] = dataclasses.field(
        default_factory=dict
    )  # of all that is installed
    variables: Mapping[str, str | None] = dataclasses.field(default_factory=dict)
    #: Those of `variables` that set this history apart from the project's usual one.
    variant: Sequence[str] = ()
    #: Names the environment of results that `lookback run` did not measure.
    tool: str = ""
    #: Empty if another tool took the times.
    harness: str = dataclasses.field(default_factory=lambda: machine.HARNESS_VERSION)

    @property
    def environment(self) -> str:
        from asv.util import sanitize_filename

        chosen = (f"{name}{self.variables[name] or ''}" for name in sorted(self.variant))
        return str(sanitize_filename("-".join([self.tool or ENVIRONMENT, *chosen])))

    @property
    def set_variables(self) -> dict[str, str]:
        return {name: value for name, value in self.variables.items() if value is not None}

    @property
    def cuda_libraries(self) -> dict[str, str]:
        """cuBLAS and its kin are distributions that a run loads and never imports."""
        on_gpu = self.hardware.backend == "cuda"
        return {k: v for k, v in self.versions.items() if on_gpu and k.startswith("nvidia-")}

    def changes_since(self, data: dict[str, Any]) -> list[str]:
        """What is no longer as it was for a result file."""
        run = decode(data)
        old = {**dataclasses.asdict(run.hardware or self.hardware), **run.dependencies}
        new = {name: self.versions.get(canonicalize_name(name)) for name in run.dependencies}
        new |= dataclasses.asdict(self.hardware)
        if run.harness:
            old["Lookback's harness"], new["Lookback's harness"] = (
                run.harness,
                self.harness,
            )
        changes = [f"{k} {old[k]} to {new[k] or 'none'}" for k in old if old[k] != new[k]]
        return changes + ["the variables in asv.conf.json"] * (
            data["env_vars"] != self.set_variables
        )
