"""Timing. Every commit is measured by this same code, whatever its primitives are.

`lookback run`, or stock asv by way of `asv/`, starts a supervisor in `process/`. That forks a
worker for each class, which measures each `case/` by the clocks in `timing/` into a `record/`.
"""
