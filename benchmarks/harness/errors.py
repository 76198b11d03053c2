"""The errors that the command line shows as a message instead of a traceback."""


class UserError(Exception):
    """The job cannot be done as asked. The message names the cause and, if known, the remedy."""


class SweepError(UserError, RuntimeError):
    """Nothing can be measured here."""
