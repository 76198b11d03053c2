"""From the table to histories, and from histories to changes."""
