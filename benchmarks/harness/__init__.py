"""Timing. Knows nothing of the primitives, so every commit is measured by the same code.

benchmark -> rows (asv's view of a class) -> supervisor -> worker -> case -> gpu or host -> sampling
"""
