"""`python -m lookback`: the command, for a checkout that is not installed."""

from lookback.cli.main import main

main()
