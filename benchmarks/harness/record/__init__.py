"""What a measurement is. Writers and readers share it, so it needs only the standard library."""
