"""Pictures of learning. Each function draws on `ax`, or on the current axes, and returns them.

The first three share the plane of two weights, and are made to be laid over one another.
"""

from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from .data import as_array
from .diagnostics import probe
from .engine import no_grad, raw
from .nn import Module
from .ops import Array
from .trees import tree_map

__all__ = ["activations", "constraint_lines", "descent_path", "error_surface"]

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
Span = tuple[float, float]


def error_surface(
    error: Callable[[Array], object], w1: Span, w2: Span, ax: Axes | None = None
) -> Axes:
    """Contours of `error(w)`, where w is an array of two weights that range over `w1` and `w2`.

    Both axes get the same scale, so that right angles look right, unless one range is over five
    times the other.

    >>> ax = error_surface(lambda w: w[0] ** 2 + 4 * w[1] ** 2, (-3, 3), (-2, 2))
    >>> ax.get_xlabel()
    '$w_1$'
    >>> plt.close()
    """
    if not callable(error):
        raise TypeError("error_surface needs the error as a function: lambda w: ... w[0] ... w[1]")
    for span in (w1, w2):
        if np.shape(span) != (2,) or not -np.inf < span[0] < span[1] < np.inf:
            raise ValueError(f"a weight's range is (lowest, highest), as in (-1, 3), not {span}")
    across, up = np.linspace(*w1, 81), np.linspace(*w2, 81)
    with no_grad(), np.errstate(all="ignore"):  # where the error is undefined, a gap is left
        heights = np.array([[raw(error(np.array([a, b]))) for a in across] for b in up], float)
    if heights.size != across.size * up.size:
        raise ValueError("the error must be one number for each w: take its .sum() or .mean()")
    heights = heights.reshape(up.size, across.size)
    finite = heights[np.isfinite(heights)]
    if not finite.size or finite.min() == finite.max():
        raise ValueError("the error is constant or NaN over these ranges: compute it from w")

    # Heights that grow as squares give a quadratic bowl evenly spaced rings.
    levels = finite.min() + np.ptp(finite) * np.linspace(0, 1, 17) ** 2
    shades = plt.get_cmap("Greys")(np.linspace(0, 0.35, 16))
    ax = ax or plt.gca()
    ax.contourf(across, up, heights, levels, colors=shades)
    ax.contour(across, up, heights, levels[1:-1], colors="0.6", linewidths=0.6, linestyles="-")
    ax.set(xlim=w1, ylim=w2, xlabel="$w_1$", ylabel="$w_2$")
    if 1 / 5 <= np.ptp(across) / np.ptp(up) <= 5:
        ax.set_aspect("equal")
    return ax


def constraint_lines(
    inputs: ArrayLike, targets: ArrayLike, ax: Axes | None = None, **style: Any
) -> Axes:
    """For each case, the line of weights that get it exactly right: x @ w = t.

    >>> len(constraint_lines([[1, 2], [3, 1]], [5, 5]).lines)
    2
    >>> plt.close()
    """
    cases, targets = _pairs(inputs, "inputs"), _numbers(targets).ravel()
    if len(cases) != len(targets):
        raise ValueError(f"got {len(targets)} targets for {len(cases)} cases: give one for each")
    ax = ax or plt.gca()
    style = _styled(style, color="0.15", linestyle="--", linewidth=1)
    for x, t in zip(cases, targets):
        if x.any():  # an input of zeros says nothing about the weights
            nearest = x * t / (x @ x)
            ax.axline(tuple(nearest), slope=-x[0] / x[1] if x[1] else np.inf, **style)
            style.pop("label", None)  # one entry in the legend serves them all
    return ax


def descent_path(weights: ArrayLike, ax: Axes | None = None, **style: Any) -> Axes:
    """The pairs of weights that learning went through, joined in order, from a hollow start.

    `style` goes to matplotlib: `label`, `color` and so on.

    >>> descent_path([[0, 0], [1, 2], [1.5, 2]], label="batch").lines[0].get_label()
    'batch'
    >>> plt.close()
    """
    points = _pairs(weights, "weights")
    ax = ax or plt.gca()
    colour = COLOURS[sum(line.get_gid() == "path" for line in ax.lines) % len(COLOURS)]
    style = _styled(style, color=colour, marker="o", markersize=3, linewidth=1.4, gid="path")
    (line,) = ax.plot(*points.T, **style)
    ax.plot(*points[0], "o", color=line.get_color(), markerfacecolor="white")
    return ax


def activations(model: Module, inputs: ArrayLike, ax: Axes | None = None) -> Axes:
    """A histogram of each layer's activations for a batch, first layer on top, each to full height.

    A last layer with no activation is left out, unless it is the only one.

    >>> from tinygrad_edu import nn
    >>> ax = activations(nn.MLP([4, 8, 8, 1], rng=0), np.eye(4))
    >>> [tick.get_text() for tick in ax.get_yticklabels()]
    ['layer 1', 'layer 2']
    >>> plt.close()
    """
    _, uses = probe(model, inputs)
    if len(uses) > 1 and uses[-1].activation == "none":
        uses.pop()
    layers = [np.ravel(raw(use.h)).astype(float) for use in uses]
    # A squashing function's whole range is shown, so that a faded signal looks faded.
    ends = {"sigmoid": [0, 1], "tanh": [-1, 1]}
    everything = np.concatenate(layers + [ends.get(use.activation, []) for use in uses])
    if not np.isfinite(everything).all():
        raise ValueError("some activations are NaN or infinite: init_report shows in which layer")
    edges = np.histogram_bin_edges(everything, 41)
    ax = ax or plt.gca()
    for row, h in enumerate(layers):
        counts, _ = np.histogram(h, edges)
        ax.stairs(
            0.85 * counts / counts.max() - row, edges, baseline=-row, fill=True, fc=COLOURS[0]
        )
        ax.axhline(-row, color="0.6", linewidth=0.6)
    ax.set_yticks(0.4 - np.arange(len(layers)), [f"layer {i + 1}" for i in range(len(layers))])
    ax.tick_params(axis="y", length=0)
    ax.set_xlabel("activation")
    return ax


def _numbers(data: object) -> Array:
    return as_array(tree_map(raw, data)).astype(float)


def _pairs(data: object, what: str) -> Array:
    pairs = np.atleast_2d(_numbers(data))
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise ValueError(
            f"the picture has two weights, so the {what} need shape (n, 2), not {pairs.shape}: "
            "choose two columns"
        )
    return pairs


def _styled(style: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    """The user's style over ours, with short forms such as `lw` spelt out so as not to clash."""
    return defaults | normalize_kwargs(style, Line2D)
