"""Reading asv results folders into one table."""
