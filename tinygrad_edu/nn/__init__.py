"""Layers and losses, with PyTorch's names and conventions.

>>> from tinygrad_edu import nn
>>> model = nn.MLP([2, 4, 3], rng=0)
>>> E = nn.cross_entropy(model([[0, 1], [1, 0]]), [2, 0])
>>> E.backward()
>>> model[0].weight.grad.shape
(4, 2)
"""

from .activations import LeakyReLU, ReLU, Sigmoid, Softmax, Softplus, Tanh
from .layers import MLP, Linear, Sequential
from .losses import binary_cross_entropy_with_logits, cross_entropy, mse_loss
from .module import Module

__all__ = [
    "MLP", "LeakyReLU", "Linear", "Module", "ReLU", "Sequential", "Sigmoid", "Softmax", "Softplus",
    "Tanh", "binary_cross_entropy_with_logits", "cross_entropy", "mse_loss",
]  # fmt: skip
