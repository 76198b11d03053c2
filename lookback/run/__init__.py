"""Measure commits into an asv results folder."""

from .checkout import Revision
from .recorder import Outcome
from .session import Interrupted, Progress, Session
from .suite import case_name

__all__ = ["Interrupted", "Outcome", "Progress", "Revision", "Session", "case_name"]
