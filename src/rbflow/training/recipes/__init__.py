"""The ways of fitting a network, one to a file."""
