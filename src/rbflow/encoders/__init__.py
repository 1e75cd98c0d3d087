"""From raw inputs to the features that a network sees."""
