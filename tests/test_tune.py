"""The tuner, and the tables that it reads and writes."""

import shutil
import tomllib

import pytest

from benchmarks.harness.timing.host import Host
from primitives.precompile.dry_device import DryDevice
from primitives.runtime.tuning import HOPPER, PORTABLE, SETTINGS, TABLES, TUNING_FILES
from tools import tune


@pytest.fixture
def copies(tmp_path, monkeypatch):
    paths = [shutil.copy(path, tmp_path / f"{path.parent.name}.toml") for path in TUNING_FILES]
    monkeypatch.setattr(tune, "TUNING_FILES", paths)
    return paths


@pytest.mark.parametrize("hopper", [True, False])
def test_writing_changes_the_named_fields_and_keeps_the_comments(copies, hopper):
    before = "".join(path.read_text() for path in copies)
    change = {"scan_tile_bytes": 37_000, "scan_tree_bits": 6, "reduce_few_bytes": 5}
    tune.write("scan", change, "a score", hopper)
    after = "".join(path.read_text() for path in copies)
    tables, expected = tomllib.loads(after), (HOPPER if hopper else PORTABLE).changed(**change)
    for name, field in SETTINGS.values():
        values = tables[name] | ({} if hopper else tables[name].get("portable", {}))
        assert values[field] == getattr(expected[name], field)
        assert hopper or tables[name][field] == TABLES[name][field]
    assert "a score" in tables["scan"]["tuner"].values()
    assert after.count("#") == before.count("#")


def test_no_two_tables_or_settings_share_a_name():
    assert len(TABLES) == sum(map(len, TUNING_FILES.values()))
    assert len(SETTINGS) == sum(len(vars(table)) for table in HOPPER.tables.values())
    assert all(vars(HOPPER[name]).keys() == vars(PORTABLE[name]).keys() for name in TABLES)


@pytest.mark.parametrize("table", TABLES)
def test_every_table_has_cases_and_each_candidate_changes_it(table):
    settings = TABLES[table]["tuner"]
    assert next(tune.suite_cases(settings["cases"]))
    for text in settings["candidates"].split():
        assert HOPPER.changed(**tune.parse_change(text, table)).tables != HOPPER.tables, text


def test_a_change_names_a_field_with_or_without_its_table():
    change = tune.parse_change("scan_tile_bytes=37000,tree_bits=6,kernel=scan_rings", "scan")
    assert change == {"scan_tile_bytes": 37_000, "scan_tree_bits": 6, "kernel": "scan_rings"}
    for text, cause in [("thread=5", "thread is not"), ("kernel=scan_row", "no scan_row.cu")]:
        with pytest.raises(ValueError, match=cause):
            tune.parse_change(text, "scan")


def test_each_change_gets_a_column_of_the_suites_cases(capsys):
    device = DryDevice(HOPPER)
    tuner = tune.Tuner(Host(), device)
    columns = tuner.compare(
        r"cast\.", r"'int64 to int8', (65536|268435456)", [{}, {"cast_unroll": 4}]
    )
    assert [len(column) for column in columns] == [1, 1]  # the host skips the large case
    assert capsys.readouterr().out.startswith("cast.Cast('int64 to int8', 65536)")
    assert device.tuning is HOPPER
