"""Clocks, sampling and memory, on the GPU and on the host."""
