"""The `lookback` command: it measures commits, judges them and sets up a project.

PYTEST_DONT_REWRITE, or pytest warns if this was imported first, since the wheel has a plugin.
"""
