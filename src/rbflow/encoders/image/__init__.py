"""From images to features, through a CNN."""
