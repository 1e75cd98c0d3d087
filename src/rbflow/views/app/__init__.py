"""The live page: its static files, and the answers of a model as the JSON that those draw."""
