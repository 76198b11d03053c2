"""The host path: the same answers from NumPy, for arguments that are already checked."""

# The most float32 terms that NumPy may add one by one. Longer sums are taken in float64.
SHORT_CHAIN = 4096
