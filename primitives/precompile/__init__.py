"""Fills the kernel cache ahead of time, with no GPU: what `lookback build` runs."""
