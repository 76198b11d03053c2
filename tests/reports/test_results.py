import codecs
import json
import math
import subprocess
import sys
import warnings

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookback_bench.harness.asv import packing
from lookback_bench.harness.record.flags import Flag
from lookback_bench.harness.record.machine import card_of
from reports import load_results
from reports.analysis.findings import analyse
from reports.analysis.history import History
from reports.results import files
from reports.results.files import decode_text
from reports.results.folder import read_folder
from reports.settings import Settings
from tests.reports.folders import EPOCH, commit_id, row

NAN = math.nan


def test_the_table_has_one_row_per_value_and_keeps_statuses_apart(folder):
    folder.describe(time_x={"unit": "seconds", "param_names": ["n", "kind"]})
    folder.add(0, {"time_x": row([0.5, None, NAN, 0], [["1", "2"], ["'a'", "'1'"]])})
    folder.add(1, {"time_x": row(None, [["3"], ["'a'"]]), "track_y": row([7])})
    table = load_results(str(folder.path))
    assert " ".join(table.columns) == (
        "commit date machine env benchmark params status value unit "
        "gb_per_s items_per_s fraction_of_copy tflop_per_s best_peer vs_best_peer card "
        "clock first_seconds"
    )
    assert table[["params", "status"]].values.tolist() == [
        ["n=1, kind=a", "ok"],
        ["n=1, kind='1'", "failed"],
        ["n=2, kind=a", "skipped"],
        ["n=2, kind='1'", "ok"],
        ["n=3, kind=a", "failed"],
        ["", "ok"],
    ]
    assert table["value"].fillna(-1).tolist() == [0.5, -1, -1, 0, -1, 7]
    assert table["date"][0] == pd.Timestamp(EPOCH, unit="ms", tz="UTC")
    assert table.loc[0, ["commit", "machine", "env"]].tolist() == [commit_id(0), "box", "py3.11"]


def test_format_1_rows_may_be_a_number_null_or_an_object(folder):
    rows = {
        "a.time_number": 2.0,
        "b.time_null": None,
        "c.time_scalar": {"result": 3.0, "stats": {"q_25": 2.9, "q_75": 3.1, "repeat": 9}},
        "d.time_sweep": {"result": [4.0, None], "params": [["1", "2"]], "stats": [None, None]},
        "e.time_failed": {"result": None, "params": [["1", "2"]]},
    }
    folder.add(0, rows, name="box/abc-py3.7-git+ssh@host#egg=x.json", version=1)
    table = load_results(folder.path)
    assert table["value"].fillna(-1).tolist() == [2, -1, 3, 4, -1, -1, -1]
    assert table["status"].tolist().count("failed") == 4
    assert read_folder(folder.path).points["error"][2] == pytest.approx(0.062)


def test_the_odd_things_in_published_folders_all_load(folder):
    folder.describe(time_x={"unit": "seconds", "param_names": ["n", "m"]})
    unbounded = [[1.0], [], "1", EPOCH, 1, [-math.inf], [math.inf], [1.0], [1.0], [1], [1]]
    folder.add(0, {"time_x": row([1.0], [["1"]])}, name="other name/20200101-a.json")
    folder.add(0, {"time_x": row([1.1], [["1"]])}, name="other name/20200102-a.json")
    folder.add(1, {"time_x": row([2.0], [["1"], ["2"]]), "peakmem_gone": unbounded}, date=EPOCH)
    folder.add(2, {})
    folder.add(3, {"time_x": row([math.inf], [["<function f at 0x7f00>"]])}, params={})
    (folder.path / "box" / "machine.json").write_text('{"machine": "named", "version": 1}')
    (folder.path / "box" / "notes.txt").write_text("not JSON")
    (folder.path / "README").write_text("nor this")
    with warnings.catch_warnings(action="error"):
        table = load_results(folder.path)
    assert sorted(table[["machine", "params", "value", "unit"]].values.tolist()) == [
        ["box", "", 1.0, "bytes"],
        ["box", "1", 1.0, "seconds"],
        ["box", "1", 1.1, "seconds"],
        ["box", "n=1, m=2", 2.0, "seconds"],
        ["named", "<function f>", math.inf, "seconds"],
    ]


@pytest.mark.parametrize(
    "damage, reason",
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "empty"),
        (lambda text: "[1]", "not a JSON object"),
        (lambda text: '{"a": 1}', "no asv result file"),
        (lambda text: "[" * 100_000, "limit of 32 levels"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "format 3"),
        (lambda text: text.replace("[2.0]", "[2.0, 1]"), "2 values for 1"),
        (lambda text: text.replace("[2.0]", '["fast"]'), "not a number"),
        (lambda text: text.replace("[2.0], []", f"null, {[list(range(100))] * 9}"), "1,000,000"),
        (lambda text: text.replace('"date"', '"day"'), "date"),
    ],
)
def test_a_damaged_file_is_named_and_costs_only_itself(folder, damage, reason):
    folder.add(0, {"time_x": row([1.0])})
    path = folder.add(1, {"time_x": row([2.0])})
    path.write_text(damage(path.read_text()))
    with pytest.warns(UserWarning, match=f"{path.name}.*{reason}"):
        assert load_results(folder.path)["value"].tolist() == [1.0]


def test_a_file_past_the_size_limit_is_refused_unread(folder):
    path = folder.add(0, {"time_x": row([1.0])})
    with path.open("r+b") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.warns(UserWarning, match="the limit is 64 MiB"):
        assert load_results(folder.path).empty


def test_brackets_within_strings_are_no_nesting(folder):
    folder.add(0, {"time_x": row([1.0], [['\\"' + "[" * 50 + "\\"]])}, note="{" * 50)
    assert len(load_results(folder.path)) == 1


@pytest.mark.parametrize("mark, encoding", [(codecs.BOM_UTF8, "utf-8"), (b"", "utf-16")])
def test_byte_order_marks_and_windows_line_ends_change_nothing(folder, mark, encoding):
    folder.describe(track_x={"unit": "µs", "param_names": ["n"]})
    folder.add(0, {"track_x": row([1.0], [["1"]])})
    expected = load_results(folder.path)
    for path in folder.path.rglob("*.json"):
        text = json.dumps(json.loads(path.read_text()), indent=1, ensure_ascii=False)
        path.write_bytes(mark + text.replace("\n", "\r\n").encode(encoding))
    pd.testing.assert_frame_equal(load_results(folder.path), expected)


def test_our_results_give_throughput_and_hide_the_rows_that_describe_them(folder):
    sweep = [["1000", "2000", "3000"]], [1e-6, NAN, NAN]
    folder.add_gpu(0, {"Scan": sweep}, flags=[0, 0, NAN], machine="runner-1")
    table = load_results(folder.path)
    assert table["status"].tolist() == ["ok", "skipped"]  # and the third case was not run
    assert set(table["machine"]) == {"cuda: H100"}
    rates = table.loc[0, ["gb_per_s", "items_per_s", "fraction_of_copy"]].tolist()
    assert rates == pytest.approx([8, 1e9, 8 / 3000])


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere does not exist"):
        load_results(tmp_path / "nowhere")


JUNK = [None, True, -1, 10**400, NAN, math.inf, "", "x", [], [None], [[]], [["x"]], {}, {"a": 1}]
KEYS = ["commit_hash", "env_name", "date", "params", "result_columns", "results", "lookback"]


@settings(max_examples=40)
@given(place=st.sampled_from([*KEYS, *range(11)]), junk=st.sampled_from(JUNK))
def test_junk_in_any_field_never_costs_another_file(folder, place, junk):
    folder.add(0, {"time_x": row([1.0])})
    cells = row([2.0], spread=0.01)
    if isinstance(place, int):
        cells[place] = junk
    folder.add(1, {"time_x": cells}, **({place: junk} if place in KEYS else {}))
    history = History(read_folder(folder.path), Settings())
    analyse(history)
    assert 1.0 in history.column("value")


def test_importing_the_package_is_light():
    code = "import sys, lookback.cli.main; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["# é", '{"unit": "µs", "name": "<$é\x1b>€ “x”"}'])
def test_odd_text_is_never_taken_for_another_encoding(text, encoding):
    assert decode_text(text.encode(encoding)) == text


def test_the_card_and_the_versions_are_read_from_either_kind_of_run(folder):
    sweep = {"a.A": ([["1", "2", "3"]], [1.0, 2.0, 3.0])}
    card = card_of("0b5c7a3e-0000-4000-8000-000000000001")
    versions = {"harness": "2", "dependencies": {"torch": "2.11"}}
    flags = [0, Flag.SYNCHRONISES, Flag.WALL]
    folder.add_gpu(0, sweep, header={"card": card, **versions}, flags=flags)
    stock = folder.add_gpu(1, sweep, requirements={"pip+numpy": "2.1", "scipy": ""})
    data = json.loads(stock.read_text())
    del data["lookback"]
    packed = {
        "result": [0],
        "version": "lookback1:1",
        "samples": [packing.pack(versions)["samples"]],
    }
    data["result_columns"] = columns = list(dict.fromkeys([*data["result_columns"], "samples"]))
    data["results"]["a.A.track_run_versions"] = [packed.get(column) for column in columns]
    data["results"]["a.A.track_run_card"] = row(
        [packing.BASE + int(card, 16)], version="lookback1:1"
    )
    stock.write_text(json.dumps(data))
    folder.add(2, {"time_x": row([1.0])}, params={"machine": "box", "gpu": "L4"})

    results = read_folder(folder.path)
    sources = sorted(results.sources, key=lambda source: source.date)
    assert [(s.gpu, s.card, s.harness, s.dependencies) for s in sources] == [
        ("H100", card, "2", {"torch": "2.11"}),
        ("H100", card, "2", {"numpy": "2.1", "torch": "2.11"}),
        ("L4", "", "", {}),
    ]
    assert results.points["on_device"].sum() == 4
    assert (results.points["q25"] < results.points["q75"]).sum() == 6
    assert load_results(folder.path)["card"].fillna("").tolist() == [card] * 6 + [""]
