"""Measure commits into an asv results folder."""

from .checkout import Revision
from .session import Outcome, Progress, Session
from .suite import case_name

__all__ = ["Outcome", "Progress", "Revision", "Session", "case_name"]
