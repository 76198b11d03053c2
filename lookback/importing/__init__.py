"""Results that were measured outside `lookback run`: other tools' files, and pytest's fixture."""
