"""Array views, launches, streams and scratch memory."""
