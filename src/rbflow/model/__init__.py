"""What a fit makes, and what predicts. Nothing here imports the training code."""
