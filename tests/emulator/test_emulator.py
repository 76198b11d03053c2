"""The emulator bites: each of these faults, planted in the real kernels, fails the real tests."""

import shutil

import numpy as np
import pytest

from primitives.jit.modules import ROOT
from tests.emulator.device import EmulatedDevice, KernelFault, waits
from tests.primitives.backends import CRAMPED, Emulator
from tests.primitives.test_scan import check_scan

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="the emulator needs g++")

WRONG = (AssertionError, "not equal")
FAULTS = {
    "no waiting": ("include/grid/slots.cuh", "if (!stale) break;", "break;", *WRONG),
    "no barrier": (
        "include/block/scan.cuh",
        "__syncthreads();\n\n  BlockScan",
        "BlockScan",
        *WRONG,
    ),
    "wrong lane": ("include/warp/scan.cuh", "distance <= reach", "distance < reach", *WRONG),
    "overrun": (
        "scan/scan_rows.cu",
        "first, out_tile, count)",
        "first, out_tile, count + 1)",
        AssertionError,
        "outside",
    ),
    "no publishing": (
        "include/grid/look_back.cuh",
        "publisher && has_readers",
        "false",
        KernelFault,
        "deadlock",
    ),
    "misaligned": (
        "include/block/tile_copy.cuh",
        "elements_to_alignment<16>(from)",
        "0",
        KernelFault,
        "misaligned",
    ),
}


def scan_with(kernels, monkeypatch):
    backend = Emulator(EmulatedDevice(CRAMPED, 8, kernels), monkeypatch)
    for _ in range(3):
        check_scan(backend, 30_001, np.int32, views=("offset", "plain"))


def test_look_back_really_waits(monkeypatch):
    before = waits()
    scan_with(ROOT, monkeypatch)
    assert waits() > before


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(fault, tmp_path, monkeypatch):
    file, right, wrong, error, message = FAULTS[fault]
    kernels = shutil.copytree(ROOT, tmp_path / "kernels")
    source = (kernels / file).read_text()
    assert source.count(right) == 1
    (kernels / file).write_text(source.replace(right, wrong))
    with pytest.raises(error, match=message):
        scan_with(kernels, monkeypatch)
