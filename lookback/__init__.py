"""The `lookback` command: it measures commits, judges them and sets up a project."""
