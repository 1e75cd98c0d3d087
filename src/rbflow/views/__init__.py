"""How answers and experiments are shown to a person."""
