"""Data sets that are named and not given as a path."""
