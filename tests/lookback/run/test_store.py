"""Writing result files, and reading back what Lookback adds to them."""

import dataclasses
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from lookback.checkout.revisions import Revision
from lookback.run.collector import Collector, Request
from lookback.run.table import Table
from lookback.store.definitions import Measured, Traced
from lookback.store.files import CommitFiles
from lookback.store.platform import Platform
from lookback_bench.harness.asv.reading import Run, decode
from lookback_bench.harness.errors import UserError
from lookback_bench.harness.record.case import Facts, Record, Value
from lookback_bench.harness.record.flags import Flag
from lookback_bench.harness.record.kernels import Breakdown
from lookback_bench.harness.record.machine import Hardware
from reports import load_results

NAME = "a.A.track_time"
GPU = Hardware("cuda", "Test GPU / 80GB", "580.1", "14.2.0")


def definitions(sizes=range(8), version="1"):
    own = {"params": [[str(size) for size in sizes]], "param_names": ["size"], "unit": "seconds"}
    rows = {NAME: {**own, "version": version, "lookback": {}}}
    companion = {**own, "version": f"lookback1:{version}"}
    rows |= {f"a.A.track_case_{kind}": companion for kind in ("bytes", "flags")}
    rows["a.A.track_run_copy"] = {**companion, "params": [["'x'"]] * 4}
    return {name: {**row, "name": name} for name, row in rows.items()}


def open_file(folder, hardware=GPU, versions=None, **suite):
    return CommitFiles(
        folder, Platform(hardware, versions or {}), Revision("a" * 40, 0), definitions(**suite)
    )


def timed(seconds):
    return Record({"time": Value.of([seconds] * 3)})


def add(file, index, card="", dependencies=None, time=None, **facts):
    record = Record({"time": time or timed(1e-3).main}, Facts(**facts))
    file.add([Measured(NAME, index, record, card, dependencies or {})], quick=False)


def missing(file, count=8):
    return file.missing({NAME: list(range(count))}, quick=False, peers=False).get(NAME, [])


def test_writers_that_share_a_file_lose_nothing(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda index: add(open_file(tmp_path), index), range(8)))
    assert missing(open_file(tmp_path)) == []


def test_a_slower_run_does_not_replace_what_another_has_finished(tmp_path):
    slower = open_file(tmp_path)
    add(open_file(tmp_path), 0)
    late = [Measured(NAME, index, timed(5.0)) for index in (0, 1)]
    slower.add(late, quick=True, force=False)
    assert json.loads(slower.path.read_text())["results"][NAME][0][:2] == [0.001, 5.0]
    assert [path.name for path in tmp_path.glob(".*")] == []


def test_a_case_that_runs_again_for_its_kernels_keeps_its_first_time(tmp_path):
    collector = Collector(
        Request(tmp_path), Platform(GPU), Revision("a" * 40, 0), definitions(range(3))
    )
    for index, seconds in ((0, 1.0), (1, 2.0), (1, 3.0)):
        collector.add(Measured(NAME, index, timed(seconds)))
    collector.add(Traced(NAME, 0, None))
    collector.save()
    assert collector.todo() == {NAME: [2]} and collector.outcome.measured == 2
    assert collector.with_untraced(collector.todo()) == {NAME: [1, 2]}
    assert json.loads(collector.outcome.path.read_text())["results"][NAME][0][:2] == [1.0, 2.0]


def test_other_hardware_gets_another_machine(tmp_path):
    for hardware in (GPU, dataclasses.replace(GPU, model="Other"), Hardware("host", "Other")):
        add(open_file(tmp_path, hardware), 0)
    machines = {path.parent.name for path in tmp_path.glob("*/machine.json")}
    assert machines == {"cuda-Test-GPU-80GB", "cuda-Other", "host-Other"}


def test_a_new_parameter_is_not_run_and_a_new_version_starts_again(tmp_path):
    add(open_file(tmp_path, sizes=[5]), 0)
    grown = open_file(tmp_path, sizes=[4, 5, 6])
    add(grown, 2)
    assert repr(json.loads(grown.path.read_text())["results"][NAME][0]) == "[nan, 0.001, 0.001]"
    assert missing(open_file(tmp_path, sizes=[4, 5, 6], version="2"), 3) == [0, 1, 2]


@pytest.mark.parametrize("damage", ["{", "[]", '{"lookback": 1}'])
def test_results_that_cannot_be_added_to_are_set_aside(tmp_path, damage):
    old = open_file(tmp_path)
    add(old, 0)
    old.path.write_text(damage)
    new = open_file(tmp_path)
    add(new, 1)
    assert missing(new, 2) == [0]
    assert old.path.with_suffix(".replaced-1").read_text() == damage and new.notes


@pytest.mark.parametrize("change", ["driver 580.1 to 590.0", "torch 2.1 to 2.2", "harness"])
def test_an_upgrade_measures_again_and_both_results_load(tmp_path, monkeypatch, change):
    versions = {"torch": "2.1", "unused": "1"}
    old = open_file(tmp_path, versions=versions)
    add(old, 0, dependencies={"torch": "2.1"})
    before = old.path.read_text()
    assert missing(open_file(tmp_path, versions=versions | {"unused": "2"}), 1) == []

    if change == "harness":
        monkeypatch.setattr("lookback_bench.harness.record.machine.HARNESS_VERSION", "later")
    hardware = dataclasses.replace(GPU, driver="590.0") if "driver" in change else GPU
    versions = {"torch": "2.2"} if "torch" in change else versions
    new = open_file(tmp_path, hardware, versions)
    assert missing(new, 1) == [0] and change in new.history()[0]
    add(new, 0, dependencies={"torch": versions["torch"]}, time=Value(0.5))
    assert missing(open_file(tmp_path, hardware, versions), 1) == []
    assert old.path.read_text() == before
    table = load_results(tmp_path)
    assert sorted(table["value"][table["status"] == "ok"]) == [1e-3, 0.5]


def test_a_commit_that_is_finished_on_another_card_keeps_the_cards_apart(tmp_path):
    for index, card in enumerate("aba"):
        add(open_file(tmp_path), index, card=card)
    assert missing(open_file(tmp_path), 4) == [3]
    table = load_results(tmp_path).query("status == 'ok'")
    assert dict(zip(table["params"], table["card"], strict=True)) == {
        "size=0": "a",
        "size=1": "b",
        "size=2": "a",
    }


def test_a_newer_format_is_neither_read_nor_overwritten(tmp_path):
    file = open_file(tmp_path)
    add(file, 0)
    data = json.loads(file.path.read_text())
    data["lookback"]["version"] = 2
    file.path.write_text(json.dumps(data))
    with pytest.raises(UserError, match="newer Lookback"):
        add(file, 1)
    with pytest.raises(ValueError, match="format 2"):
        decode(data)


def test_another_projects_rows_are_never_taken_for_companions():
    results = {"a.A.track_case_bytes": [[1], [], "abc"]}
    assert decode({"result_columns": ["result", "params", "version"], "results": results}) == Run()


def test_the_table_gives_rates_ratios_and_warnings(tmp_path):
    file = open_file(tmp_path)
    peers = {"cub": Value(4e-3), "cub_radix": Value(2e-3), "cupy": Value.failure("")}
    facts = {"amounts": {"bytes": 10**9}, "copy": Value(0.25e-12), "peers": peers}
    add(file, 3, flags=Flag.PEERS | Flag.THROTTLED, references={"launch": Value(5e-4)}, **facts)
    suite = definitions()
    suite[NAME]["lookback"] = {"peers": ["cub", "cub_radix", "cupy", "numpy", "torch"]}
    table = Table(file.path, suite, {NAME: [2, 3]}).markdown("Heading.")
    cells = "3 | 1.00 ms | 1,000 | 25% | 2.00 ms | failed | 2.00x | 2.00x | throttled"
    assert table.endswith(f"--: |\n| {cells} |\n")
    for words in ("4,000 GB/s", "such call: PyTorch.", "throttled during 1 case"):
        assert words in table


def test_a_later_run_fills_in_the_kernels_that_an_interrupted_one_left(tmp_path):
    suite = definitions(range(3))
    suite[NAME]["lookback"] = {"kernels": True}

    def run(seconds, timed, traced):
        collector = Collector(Request(tmp_path), Platform(GPU), Revision("a" * 40, 0), suite)
        todo = collector.with_untraced(collector.todo())
        for index in timed:
            collector.add(Measured(NAME, index, Record({"time": Value.of([seconds] * 3)})))
        for index, kernels in traced.items():
            collector.add(Traced(NAME, index, kernels))
        collector.save()
        return todo, json.loads(collector.outcome.path.read_text())

    kernels, stored = Breakdown((), True), {"complete": True, "kernels": []}
    run(1.0, [0, 1, 2], {0: kernels})
    todo, data = run(2.0, [1, 2], {1: kernels, 2: None})  # the last could not be recorded
    assert todo == {NAME: [1, 2]} and data["results"][NAME][0] == [1.0] * 3
    assert data["lookback"]["kernels"] == {NAME: {"0": stored, "1": stored}}
    assert run(3.0, [], {})[0] == {}
