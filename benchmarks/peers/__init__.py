"""Other libraries, timed beside ours by `lookback run --peers`."""
