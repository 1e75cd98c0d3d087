"""The server of `rbflow app`. views/app/ holds the page, and words its answers."""
