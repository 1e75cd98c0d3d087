"""The network of the papers: RBF layers under a linear output layer."""
