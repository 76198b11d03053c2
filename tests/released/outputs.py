"""Later releases may add columns and keys to what an earlier one wrote, and no more."""

import csv
import json


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def assert_extends(found, released):
    assert len(found) == len(released)
    for new, old in zip(found, released, strict=True):
        assert list(new.items())[: len(old)] == list(old.items())


def assert_report_extends(command, out, released):
    result = command("report", "--out", out)
    assert (result.status, result.err) == (0, "")
    for name, parse in (("results.csv", rows), ("changes.json", json.loads)):
        assert_extends(*(parse((f / name).read_text()) for f in (out, released)))
