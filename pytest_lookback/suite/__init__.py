"""A pytest suite as `lookback run` measures it. All of this runs in the processes of a commit.

`python -m pytest_lookback.suite` lists the cases, and a worker times them through `timing`.
"""
