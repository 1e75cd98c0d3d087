"""The commands, in the groups that `rbflow --help` shows."""
