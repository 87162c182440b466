"""Starting weights, scaled so that the signal neither fades nor saturates.

A unit with n inputs and random zero-mean weights has Var z = n Var(w) E[x^2], so each scheme is
a choice of Var(w):

    LeCun              1/fan_in               keeps the forward signal's size
    Xavier (Glorot)    2/(fan_in + fan_out)   a compromise with the backward signal
    He (Kaiming)       2/fan_in               makes up for the half that ReLU drops

Each function returns a matrix with one row per unit, (fan_out, fan_in), as `nn.Linear` holds it.
`rng` is a seed or a NumPy Generator; one seed always gives the same numbers.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "glorot_normal", "glorot_uniform", "he_normal", "he_uniform", "kaiming_normal",
    "kaiming_uniform", "lecun_normal", "lecun_uniform", "xavier_normal", "xavier_uniform",
]  # fmt: skip

Seed = int | np.random.Generator | None
Matrix = NDArray[np.float64]


def shape_for(fan_in: Any, fan_out: Any) -> tuple[int, int]:
    """The shape of a layer's weights: a row for each unit, and a column for each input.

    >>> shape_for(784, 30)
    (30, 784)
    """
    for n in (fan_in, fan_out):
        if not isinstance(n, int | np.integer) or n < 1:
            raise ValueError(
                "a layer's size is two whole numbers, its inputs and then its units, each at "
                f"least 1, as in (784, 30); got {n!r:.40}"
            )
    return int(fan_out), int(fan_in)


def _normal(shape: tuple[int, int], variance: float, rng: Seed) -> Matrix:
    return np.random.default_rng(rng).normal(0, math.sqrt(variance), shape)


def _uniform(shape: tuple[int, int], variance: float, rng: Seed) -> Matrix:
    limit = math.sqrt(3 * variance)  # uniform between -a and a has variance a^2/3
    return np.random.default_rng(rng).uniform(-limit, limit, shape)


def lecun_normal(fan_in: int, fan_out: int, *, rng: Seed = None) -> Matrix:
    """Normal weights of variance 1/fan_in. Some courses call this one Xavier too.

    >>> print(f"{lecun_normal(100, 300, rng=0).var():.3f}")
    0.010
    """
    return _normal(shape_for(fan_in, fan_out), 1 / fan_in, rng)


def lecun_uniform(fan_in: int, fan_out: int, *, rng: Seed = None) -> Matrix:
    """Uniform weights of variance 1/fan_in.

    >>> print(f"{lecun_uniform(100, 300, rng=0).var():.3f}")
    0.010
    """
    return _uniform(shape_for(fan_in, fan_out), 1 / fan_in, rng)


def xavier_normal(fan_in: int, fan_out: int, *, rng: Seed = None) -> Matrix:
    """Normal weights of variance 2/(fan_in + fan_out). Also named `glorot_normal`.

    >>> print(f"{xavier_normal(100, 300, rng=0).var():.3f}")
    0.005
    """
    return _normal(shape_for(fan_in, fan_out), 2 / (fan_in + fan_out), rng)


def xavier_uniform(fan_in: int, fan_out: int, *, rng: Seed = None) -> Matrix:
    """Uniform weights of variance 2/(fan_in + fan_out): the default. Also `glorot_uniform`.

    >>> print(f"{xavier_uniform(100, 300, rng=0).var():.3f}")
    0.005
    """
    return _uniform(shape_for(fan_in, fan_out), 2 / (fan_in + fan_out), rng)


def he_normal(fan_in: int, fan_out: int, *, rng: Seed = None) -> Matrix:
    """Normal weights of variance 2/fan_in, for ReLU layers. Also named `kaiming_normal`.

    >>> print(f"{he_normal(100, 300, rng=0).var():.3f}")
    0.020
    """
    return _normal(shape_for(fan_in, fan_out), 2 / fan_in, rng)


def he_uniform(fan_in: int, fan_out: int, *, rng: Seed = None) -> Matrix:
    """Uniform weights of variance 2/fan_in, for ReLU layers. Also named `kaiming_uniform`.

    >>> print(f"{he_uniform(100, 300, rng=0).var():.3f}")
    0.020
    """
    return _uniform(shape_for(fan_in, fan_out), 2 / fan_in, rng)


# Xavier Glorot and Kaiming He are each known by both their names.
glorot_normal, glorot_uniform = xavier_normal, xavier_uniform
kaiming_normal, kaiming_uniform = he_normal, he_uniform
