"""Errors for bad arguments: a RuntimeError as in Warp, and also what a NumPy user expects."""


class ArgumentValueError(RuntimeError, ValueError):
    """An argument has a value, shape or placement that the call cannot take."""


class ArgumentTypeError(RuntimeError, TypeError):
    """An argument has the wrong type or dtype."""


class ArgumentIndexError(RuntimeError, IndexError):
    """An axis is out of range."""
