"""All that knows asv: its rows and their packing, its private names, and running under it."""
