"""The exemplar network, whose centers are training rows."""
