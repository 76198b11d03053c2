"""Timing. Every commit is measured by this same code, whatever its primitives are.

`lookback run`, or stock asv by way of `rows` and `stock`, starts a `supervisor`. That forks a
`worker` for each class, which measures each `case` on the `gpu` or the `host`.
"""
