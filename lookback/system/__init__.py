"""This machine: the installed Lookback, processes that end with their parent, and locks."""
