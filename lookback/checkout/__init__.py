"""A revision made ready to import: its export, its build, and the proof of where code came from."""
