"""Code that runs inside the processes which import a commit, as the package `_lookback_hooks`.

It imports nothing of Lookback's, whose names may be the measured project's, and little else,
since every Python process that a benchmark starts pays for it.
"""
