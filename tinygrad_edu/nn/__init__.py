"""Layers and losses, with PyTorch's names and conventions.

>>> from tinygrad_edu import nn
>>> model = nn.MLP([2, 4, 3], rng=0)
>>> E = nn.cross_entropy(model([[0, 1], [1, 0]]), [2, 0])
>>> E.backward()
>>> model[0].weight.grad.shape
(4, 2)
"""

from .activations import LeakyReLU, ReLU, Sigmoid, Softmax, Softplus, Tanh
from .convolution import Conv2d, Flatten, MaxPool2d, conv2d, max_pool2d
from .layers import MLP, Linear, Sequential
from .losses import binary_cross_entropy_with_logits, cross_entropy, mse_loss
from .module import Module

__all__ = [
    "MLP", "Conv2d", "Flatten", "LeakyReLU", "Linear", "MaxPool2d", "Module", "ReLU", "Sequential",
    "Sigmoid", "Softmax", "Softplus", "Tanh", "binary_cross_entropy_with_logits", "conv2d",
    "cross_entropy", "max_pool2d", "mse_loss",
]  # fmt: skip
