"""Measure commits into an asv results folder."""

from .checkout import Revision
from .collector import CommitOutcome
from .session import Interrupted, Progress, Session
from .suite import case_name

__all__ = ["Interrupted", "CommitOutcome", "Progress", "Revision", "Session", "case_name"]
