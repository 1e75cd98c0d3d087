"""The kinds of column. A kind is a subclass from base.py, and a line in registry.py."""
