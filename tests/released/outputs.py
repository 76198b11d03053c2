"""Later releases may add columns and keys to what an earlier one wrote, and no more."""

import csv


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def assert_extends(found, released):
    assert len(found) == len(released)
    for new, old in zip(found, released, strict=True):
        assert list(new.items())[: len(old)] == list(old.items())
