"""Mesh adjacency, quaternions and transforms."""
