"""Verdicts on two commits, and the search for the commit to blame."""
