"""A commit's own benchmark file, with what the working tree has added."""

import textwrap

from lookback.checkout.own_suite import merge

OLD = """
    SIZES, WIDTH = [1], 8
    LISTED = [1]
    def kernel(): return "old"
    class Work:
        params = LISTED
        def run(self, size): return kernel(), "old"
    class Renewed(Work):
        version = "1"
        def run(self, size): return "old"
    def track_plain(n): return "old"
    track_plain.params = [1]
"""
NEW = """
    from __future__ import annotations
    import math
    SIZES, WIDTH = [1], 16
    LISTED = [1, 2]
    EXTRA = 5
    def kernel(): return "new"
    class Work:
        params = [*LISTED, EXTRA]
        def setup(self, size): pass
        def run(self, size): return kernel(), "new"
        def peer_floor(self, size): return math.floor(size)
    class Renewed(Work):
        version = "2"
        def run(self, size): return "new"
    def track_plain(): return "new"
    class Added(Work): pass
"""


def merged(old, new):
    return merge(textwrap.dedent(old).encode(), textwrap.dedent(new).encode())


def test_work_is_the_commit_s_and_cases_are_the_working_tree_s():
    found, names = merged(OLD, NEW), {}
    exec(found.text, names)
    work = names["Added"]()
    assert work.run(1) == ("old", "old") and names["WIDTH"] == 8 and not hasattr(work, "setup")
    assert work.params == [1, 2, 5] and work.peer_floor(1.5) == 1
    assert names["Renewed"]().run(1) == names["track_plain"]() == "new"
    assert not hasattr(names["track_plain"], "params")
    assert found.renewed.keys() == {"Renewed", "track_plain"} and not found.is_current


def test_a_file_that_only_grew_or_was_reworded_is_the_working_tree_s():
    assert merged("def f():\n  return (1)  # one", "def f(): return 1\ndef g(): pass").is_current


def test_odd_files_are_left_as_the_commit_has_them():
    assert merged("def (", "x = 1") is None
    old = "class A: params = [1]\r\nx = 1; y = 2"
    names = {}
    exec(merged(old, "class A:\n  params = [2]\nx = 3; y = 4").text, names)
    assert (names["x"], names["y"]) == (1, 2)
