"""CNN backbones: loading, running, training and attributing them."""
