"""What is launched and compiled is as pins.txt has it. pins.py says how to pin a change."""

import re
import shutil
from itertools import product

import numpy as np
import pytest

from primitives.jit import modules
from primitives.jit.compiler import compiler_identity
from primitives.jit.modules import KERNEL_FILES, ROOT, kernel_source
from primitives.precompile.build import Selection, planned_kernels
from primitives.runtime.tuning import HOPPER
from tests.primitives import pins

PINNED = pins.read()
BUILDS = list(product(pins.GPUS, KERNEL_FILES))
ADVICE = "if that is meant, measure it on a GPU and run `python -m tests.primitives.pins`"


def needs_nvrtc():
    pytest.importorskip("cuda.bindings.nvrtc", reason="needs cuda-bindings and NVRTC")


def test_launches_are_as_pinned():
    pinned = {key: value for key, value in PINNED.items() if key.startswith("launches")}
    assert pins.launch_pins() == pinned, ADVICE


def test_every_kernel_is_launched_and_pinned_and_nothing_else_is():
    assert [build for build in BUILDS if not pins.sources(*build)] == []
    keys = {f"{kind} sm_{gpu} {file}" for kind in ("source", "code") for gpu, file in BUILDS}
    assert {key for key in PINNED if not key.startswith("launches")} == {"compiler", *keys}, ADVICE


def test_kernels_compile_to_the_pinned_code():
    changed = []
    for architecture, file in BUILDS:
        name, builds = f"sm_{architecture} {file}", pins.sources(architecture, file)
        if pins.source_pin(builds) == PINNED.get(f"source {name}"):
            continue
        needs_nvrtc()
        if compiler_identity() != PINNED["compiler"]:
            pytest.skip(
                f"{file}.cu or a header was edited, but another NVRTC made the pins. To compare, "
                "run `python -m tests.primitives.pins` on the code before the edit"
            )
        if pins.code_pin(builds, architecture) != PINNED.get(f"code {name}"):
            changed.append(name)
    assert changed == [], ADVICE


@pytest.mark.parametrize(
    ("path", "old", "new", "same"),
    [
        ("selection/selection.cu", "// ", "// In other words, ", True),
        ("selection/selection.cu", r"\bcall\b", "addresses", True),
        ("include/core/types.cuh", "storage", "room", True),
        ("selection/selection.cu", r"__syncthreads\(\);", "", False),
        ("include/core/types.cuh", r"__align__\(128\)", "__align__(64)", False),
    ],
)
def test_only_an_edit_that_changes_the_code_moves_its_pin(
    tmp_path, monkeypatch, path, old, new, same
):
    needs_nvrtc()
    kernel, *_ = planned_kernels(HOPPER, Selection(["select"], [np.dtype("i4")]))
    builds = [kernel_source(kernel.file, dict(kernel.traits))]
    code, text = pins.code_pin(builds, 90), pins.source_pin(builds)
    for folder in ("include", "selection"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / path).write_text(re.sub(old, new, (ROOT / path).read_text()))
    monkeypatch.setattr(modules, "ROOT", tmp_path)
    assert pins.source_pin(builds) != text
    assert (pins.code_pin(builds, 90) == code) == same


def test_each_launch_names_the_fields_of_its_kernels_params_in_order():
    for file, names in {each for book in pins.notebooks(90).values() for each in book.fields}:
        path = ROOT / KERNEL_FILES[file]
        sources = (each.read_text() for each in (path, *path.parent.glob("*.cuh")))
        body = re.search(r"struct Params \{(.*?)\};", "".join(sources), re.DOTALL)[1]
        assert tuple(re.findall(r"(\w+)(?:\[\w+\])?[,;]", re.sub("//.*", "", body))) == names
