"""The processes that measure, and the plans and events that they exchange."""
