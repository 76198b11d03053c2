"""The static HTML dashboard."""
