"""The `lookback` command: one file a subcommand, each importing what it needs when run."""
