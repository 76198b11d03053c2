"""The host path: the same answers from NumPy, for arguments that are already checked."""
