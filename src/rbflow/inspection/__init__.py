"""Questions to a fitted model: explanations, prototypes and training examples."""
