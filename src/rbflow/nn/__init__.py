"""RBF networks in PyTorch: the layer, k-means, the closed-form solve and refinement."""

from rbflow.nn.kernels import KERNELS
from rbflow.nn.kmeans import kmeans
from rbflow.nn.layer import RBFLayer
from rbflow.nn.metrics import METRICS
from rbflow.nn.network import RBFNetwork

__all__ = ["KERNELS", "METRICS", "RBFLayer", "RBFNetwork", "kmeans"]
