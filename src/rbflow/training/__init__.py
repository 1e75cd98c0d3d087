"""The order of a fit, its recipes, and the choice among them."""
