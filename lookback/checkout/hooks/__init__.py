"""Code that runs inside the processes which import a commit, as the package `_lookback_hooks`.

Of Lookback it imports only the harness, since the other names may be the measured project's. It
imports little else, since every Python process that a benchmark starts pays for it.
"""
