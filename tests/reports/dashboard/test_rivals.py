"""A kernel against its peers, and against what the hardware allows, in Chromium."""

import json

import pytest

from reports.dashboard import gallery
from reports.report import make_report
from tests.reports.folders import Folder, commit_id, row

SIDES = [256, 4096]
TIMES = [1e-5, 2.5e-4]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A matrix product in bfloat16 that gets twice as slow, with two peers of the user's own."""
    root = tmp_path_factory.mktemp("rivals")
    folder, params = Folder(root / "results"), [list(map(str, SIDES))]
    companions = {
        "case_flops": [2 * side**3 for side in SIDES],
        "case_bytes": [6 * side**2 for side in SIDES],
        "case_precision": [4, 4],
        "case_ceiling_bfloat16": [8e14] * 2,
        "case_ceiling_float32": [5e13] * 2,
        "peer_cub": [3 * time for time in TIMES],
        "peer_mine<b>": [1.5 * time for time in TIMES],
    }
    for n in range(2):
        sweeps = {"Matmul": (params, [time * (1 + n) for time in TIMES]), "Add": (params, TIMES)}
        path = folder.add_gpu(n, sweeps)
        data = json.loads(path.read_text())
        for name, values in companions.items():
            data["results"][f"Matmul.track_{name}"] = row(values, params, "lookback1:1")
        path.write_text(json.dumps(data))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        patch.setattr(gallery, "ALLOWANCES", {"sweep": 0, "heat": 0})
        return make_report(folder.path, root / "report")


def test_each_commit_has_a_roofline_with_ceilings_named_by_precision(reader):
    for n, said in enumerate(["550 TFLOP/s · 68.7%", "275 TFLOP/s · 34.4%"]):
        reader.open(commit_id(n)[:12], {"q": "4096"})
        point = reader.read_plot("End", plot=".roofline")
        assert point == (
            f"{said} of the roof in bfloat16 Matmul.track_time(2¹²) Limited by arithmetic "
            "1,365 operations for each byte"
        )
    assert reader.texts(".roofline .key") == [
        "●Matmul.track_time",
        "╱copy 3,000 GB/s",
        "─bfloat16 800 TFLOP/s",
        "─float32 50.0 TFLOP/s",
    ]
    assert reader.column("TFLOP/s") == ["275", ""]
    assert [bool(share) for share in reader.column("Of copy")] == [False, True]
    reader.search("matmul")
    assert reader.column("Limited by") == ["neither: far below the roof of memory", "arithmetic"]


def test_every_peer_is_listed_and_can_be_laid_over_the_history(reader):
    reader.open("matmul", {"case": "4096", "over": "peers"})
    assert reader.texts("table.plain tbody tr") == [
        "mine<b> 375 µs 0.750× loses",
        "cub 750 µs 1.50×",
    ]
    assert reader.read_plot("End").startswith("500 µs · ours")
    assert reader.read_plot("ArrowUp").startswith("375 µs · mine<b>")
    assert reader.column("Vs best peer") == ["0.750× loses to mine<b>"] * 2
