"""The tool that writes docs/performance.md, on a made-up run of the real suite's cases."""

import itertools
import json
import re
import shutil
from pathlib import Path

import pytest

from benchmarks.costs import LARGE
from reports import load_results
from tests.reports.folders import H200_RESULTS, Folder, row
from tools.performance_tables.__main__ import PAGE, main
from tools.performance_tables.run import Run
from tools.performance_tables.tables import TABLES
from tools.tune import suite_cases

# As docs/format.md stores them.
THROTTLED, QUICK, PEERS, STALE = 1, 4, 32, 512
USUAL = {
    "time": 1e-3,
    "case_bytes": 2e9,
    "case_flags": PEERS,
    "peer_cub": 2e-3,
    "peer_cupy": 3e-3,
    "peer_torch": 4e-3,
    "wall_time": 9.0,
}
NAN = float("nan")


@pytest.fixture
def write(tmp_path):
    """Runs the tool. `changes` maps a pattern for cases to the values that differ in them."""
    page, folder = Path(shutil.copy(PAGE, tmp_path)), Folder(tmp_path / "results")
    classes = {name.partition("(")[0]: cls for name, cls, _ in suite_cases("")}

    def run(changes=(), *options, backend="cuda"):
        rows, described = {}, {}
        for name, cls in classes.items():
            axes = cls.params if isinstance(cls.params[0], list) else [cls.params]
            axes = [list(map(repr, axis)) for axis in axes]
            cases = [dict(USUAL) for _ in itertools.product(*axes)]
            for case, params in zip(cases, itertools.product(*axes), strict=True):
                for pattern, change in dict(changes).items():
                    case |= change if re.search(pattern, f"{name}({', '.join(params)})") else {}
            for key in {key for case in cases for key in case}:
                version = "1" if key.endswith("time") else "lookback1:1"
                rows[f"{name}.track_{key}"] = row([x.get(key, NAN) for x in cases], axes, version)
            hardware = [[repr(backend)], ["'H9'"], ["'600.1'"], ["'14'"]]
            rows[f"{name}.track_run_copy"] = row([1 / 4e12], hardware, "lookback1:1")
            described[f"{name}.track_time"] = {"param_names": cls.param_names, "unit": "seconds"}
        rows["costs.Scratch.track_scratch"] = row([3072] * len(LARGE), [map(repr, LARGE)])
        header = {"version": 1, "backend": backend, "model": "H9", "driver": "600.1", "cupy": "14"}
        header["dependencies"] = {"cupy-cuda13x": "14.3.1", "torch": "2.13.0+cu130"}
        folder.describe(**described)
        folder.add(0, rows, lookback=header)
        main([str(folder.path), "--page", str(page), *options])
        return page.read_text()

    run.page, run.folder = page, folder
    return run


def regions(text):
    return dict(re.findall(r"<!-- table: (\w+) -->\n\n(.*?)\n\n<!-- end -->", text, re.DOTALL))


def rows_of(text):
    """By the first cell."""
    lines = [line.split("|")[1:-1] for line in text.splitlines() if line.startswith("|")]
    return {cells[0].strip(): [cell.strip() for cell in cells[1:]] for cells in lines}


def test_the_page_has_the_tools_shape_and_only_its_regions_change(write):
    before, after = PAGE.read_text(), write({r"Scan\('int32', 1024": {"time": 1.0}})
    old, new = regions(before), regions(after)
    for name in old:
        assert old[name] != new[name]
        if name != "losses":
            assert old[name].splitlines()[:2] == new[name].splitlines()[:2]
        if name not in ("hardware", "losses"):
            assert list(rows_of(old[name])) == list(rows_of(new[name]))
        before = before.replace(old[name], new[name])
    assert before == after == write({r"Scan\('int32', 1024": {"time": 1.0}})


def test_each_figure_comes_from_its_own_case(write):
    changes = {
        r"Scan\('int64', 134217728": {"time": 5e-4, "peer_cub": NAN, "peer_torch": 6e-4},
        r"SumView\('16384x16384', 1, 'offset'": {"time": 8e-4},
        r"SumWidth\('float16', 131, 1,": {"time": 2e-3},
        r"ScanLayout\('float64', 131, 'padded'": {"time": 5e-3},
        r"SegmentedSort\(32, 65536": {"peer_cub_radix": 1.5e-3},
        r"RadixSort\('int32 full', 65536": {"peer_cub": 5e-3},
        r"SumDrawn\('float64 637x65536": {"time": 4e-3},
        r"FirstCall\('cast', 'empty'": {"time": 1.25, "case_flags": THROTTLED},
    }
    page = regions(write(changes, "--cub", "3.2"))

    def cells(name, label):
        return " | ".join(rows_of(page[name])[label])

    assert (
        cells("scan_flat", "2^27 int64 elements") == "500 µs | 100% |  | 3.00 ms | 600 µs | 1.20x"
    )
    assert cells("sum_axes", "16384x16384 float32, axis 1, offset view").startswith("800 µs")
    assert cells("odd_widths", "Sum of float16 along the rows") == "50% | 50% | 25% | 50% | 50%"
    assert cells("slow_layouts", "Scan of padded rows").endswith("50% to 50% | 10% to 50%")
    segments = cells("segmented_sort", "2^16 pairs, mean segment length 32")
    assert segments == "1.00 ms | 50% | 1.50 ms | 3.00 ms | 1.50x | 0.20x"
    assert cells("drawn", "30 sums") == "12% | 50% | 50% | 0.50x | 2.00x"
    assert cells("costs", "Cast") == "1.00 ms | 3.00 ms | 4.00 ms | 1.25 s | 1.00 ms | 3.00 KiB"
    assert cells("hardware", "H9").startswith("600.1 | not recorded | 14.3 | 2.13 | 3.2 | 4,000 GB")
    assert page["hardware"].endswith("throttled or shared during 1 case.")


def test_every_loss_is_listed_even_if_no_other_table_has_its_case(write):
    changes = {
        r"InnerAspect\(1, 64\)": {"peer_torch": 0.9e-3},
        r"Cast\('int64 to int8', 65536": {"peer_cupy": 0.5e-3},
        r"Cast\('int64 to int8', 1048576": {"peer_cupy": 0.99e-3},
    }
    assert regions(write(changes))["losses"].splitlines()[4:] == [
        "| Cast | dtypes=int64 to int8, size=65536 | 0.50x |",
        "| InnerAspect | axis=1, rows=64 | 0.90x |",
    ]
    assert regions(write())["losses"].startswith("The run has no case")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({r"Sum\('float64'": {"time": NAN}}, r"sum_flat: Sum\('float64', 134217728\) was not meas"),
        ({"Drawn|NewSize": {"time": NAN}}, "drawn: ScanDrawn was not measured\n  new_sizes: "),
        ({"": {"peer_cub": NAN}}, "scan_flat: CUB was not timed beside Scan"),
        ({"Volume": {"case_bytes": NAN}}, r"volumes: Volume\(call=copy.*no share of copy"),
        ({r"Mesh\('rows', 10000\)": {"time": None}}, "failed or gave a wrong answer: mesh.Mesh"),
        ({"Mesh": {"case_flags": STALE}}, "failed or gave a wrong answer: mesh.Mesh"),
        ({"Mesh": {"case_flags": QUICK}}, "with --quick"),
        ({"": {"case_flags": 0}}, "without --peers"),
    ],
)
def test_a_run_that_lacks_something_leaves_the_page_alone(write, changes, message):
    with pytest.raises(SystemExit, match=message):
        write(changes)
    assert write.page.read_text() == PAGE.read_text()


def test_the_run_must_be_one_file_from_a_gpu(write):
    with pytest.raises(SystemExit, match="not measured on a GPU"):
        write(backend="host")
    other = write.folder.add(1, {"time_x": row([1.0])})
    with pytest.raises(SystemExit, match="but 2 in .* Choose with --commit"):
        write()
    assert "| H9 |" in write((), "--commit", "b6589")
    other.write_text(json.dumps([]))
    with pytest.raises(SystemExit, match="Left out"):
        write((), "--commit", "b6589")


@pytest.mark.parametrize(
    ("old", "new"), [("table: cast", "table: casts"), ("<!-- end -->\n\n## Radix", "## Radix")]
)
def test_a_damaged_mark_is_refused_before_it_swallows_prose(write, old, new):
    write.page.write_text(PAGE.read_text().replace(old, new))
    with pytest.raises(SystemExit, match="Look at: cast"):
        write()


def test_a_real_run_s_losses_are_those_of_its_table():
    table = load_results(H200_RESULTS).query(
        "commit.str.startswith('8a29') and vs_best_peer < 0.98"
    )
    listed = TABLES["losses"](Run(H200_RESULTS, "8a29")).splitlines()[4:]
    assert len(listed) == len(table) > 0
    for case in table.itertuples():
        name = case.benchmark.split(".")[1]
        assert f"| {name} | {case.params} | {case.vs_best_peer:.2f}x |" in listed
