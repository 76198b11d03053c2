"""The pytest plugin: the fixture `lookback`, and --lookback-store. See docs/pytest.md.

It lies outside the package `lookback`, since a project may have a module of that name.
"""

#: The attribute of a test's report in which its cases travel, through xdist too.
CASES = "lookback_cases"
