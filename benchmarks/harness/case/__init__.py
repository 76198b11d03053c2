"""A `Benchmark`, and the steps by which one of its cases is measured."""
