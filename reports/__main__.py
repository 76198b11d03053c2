"""`python -m reports`: the `lookback` command, for a checkout that is not installed."""

from .cli.main import main

main()
