"""RBF networks in PyTorch: the layer, k-means, the closed-form solve and refinement."""

from rbflow.nn.kernels import KERNELS
from rbflow.nn.kmeans import kmeans
from rbflow.nn.layered.layer import RBFLayer
from rbflow.nn.layered.network import RBFNetwork
from rbflow.nn.metrics import METRICS

__all__ = ["KERNELS", "METRICS", "RBFLayer", "RBFNetwork", "kmeans"]
