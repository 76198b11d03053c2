"""Measure commits into an asv results folder."""
