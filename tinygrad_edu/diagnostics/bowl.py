"""The shape of the error surface, and what it means for gradient descent.

Along an eigenvector of the Hessian with eigenvalue c, a step at rate r multiplies the distance
from the bottom by 1 - r*c. Every prediction here follows from that.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..engine import (
    Value,
    between,
    complaints,
    gradients,
    leaving,
    raw,
    recording,
    require_values,
    setting,
    youngest_first,
)
from ..notation import Table
from ..ops import Array, shapes
from ..transforms import jacobian_rows
from ..trees import flatten

MAX_WEIGHTS = 2000  # the Hessian has a row and a column for each weight

VERDICTS = {
    "bowl": "A bowl: it curves up in every direction.",
    "trough": "A trough: it does not curve along the slow direction, so it has no one lowest "
    "point. Descent reaches the floor, but where on the floor depends on where it began.",
    "gutter": "A trough with a sloping floor: descent keeps running along it, and has no bottom "
    "to settle at nearby.",
    "saddle": "A saddle: it curves up in some directions and down in others, so descent moves "
    "away from here, whatever the rate.",
    "hill": "A hill: it curves down and nowhere up, so descent moves away, whatever the rate.",
    "plane": "A plane: it does not curve at all here, so curvature says nothing about the rate.",
}


class Curvature(Table):
    """What `curvature` found. Vectors list the weights in the order given, each array row by row.

    shape           "bowl", "trough", "saddle", "hill" or "plane"
    hessian         the second derivatives
    eigenvalues     the curvatures, ascending; any within rounding error of zero is zero
    condition       the largest over the smallest; infinite for anything but a bowl
    max_rate        2 / the largest; above it, the steepest direction overshoots more each step
    slow_direction  the unit vector along which the surface curves least

    >>> w = Value([1.0, 1.0])
    >>> curvature(w[0] ** 2 - w[1] ** 2, w).shape
    'saddle'
    """

    def __init__(
        self, hessian: Array, units: Array, gradient: Array, names: list[str], rounding: float
    ) -> None:
        self.hessian, self.names = hessian, names
        values, self._directions = _eigen(hessian, units, rounding)
        self.eigenvalues = values
        low, high = float(values[0]), float(values[-1])
        if high > 0:
            self.shape = "bowl" if low > 0 else "trough" if low == 0 else "saddle"
        else:
            self.shape = "hill" if low < 0 else "plane"
        self.condition = high / low if low > 0 else math.inf
        self.max_rate = 2 / high if high > 0 else math.inf
        self.slow_direction = _signed(self._directions[:, abs(values).argmin()])
        floor_slope = np.linalg.norm(gradient @ self._directions[:, values == 0])
        scale = max(float(np.linalg.norm(gradient)), high)
        self._slopes = floor_slope > math.sqrt(rounding) * scale

    def steps(self, rate: float | None = None, shrink: float = 1e6) -> float:
        """How many steps make the slowest error `shrink` times smaller; inf if none would.

        The rate defaults to `max_rate / 2`, the fastest that overshoots in no direction. In a
        trough the error is the distance to the floor.

        >>> w = Value([1.0, 1.0])
        >>> bowl = curvature(w[0] ** 2 + 19 * w[1] ** 2, w)
        >>> bowl.steps(), bowl.steps(shrink=10), bowl.steps(rate=1.01 * bowl.max_rate)
        (256, 43, inf)
        """
        rate = self.max_rate / 2 if rate is None else rate
        if not (rate > 0 and 1 < shrink < math.inf):
            raise ValueError(f"steps needs a rate above 0 and shrink above 1: got {rate}, {shrink}")
        if self.shape not in ("bowl", "trough") or self._slopes or rate >= self.max_rate:
            return math.inf
        moves = rate * self.eigenvalues[self.eigenvalues > 0]
        removed = float(np.minimum(moves, 2 - moves).min())  # the least share of error, per step
        return 1 if removed >= 1 else math.ceil(math.log(shrink) / -math.log1p(-removed))

    def _in_words(self, direction: Array) -> str:
        """The weights that matter most in a direction, as in "chips against ketchup"."""
        large = np.flatnonzero(abs(direction) >= 0.4 * abs(direction).max())
        shown = sorted(sorted(large, key=lambda i: -abs(direction[i]))[:4])
        sides = [[self.names[i] for i in shown if sign * direction[i] > 0] for sign in (1, -1)]
        words = " against ".join(" and ".join(side) for side in sides if side)
        if len(shown) > 1 and not all(sides):
            words += " together"
        return words + (f", with {len(large) - 4} more" if len(large) > 4 else "")

    def _rows(self) -> list[list[str]]:
        values = [f"{x:.4g}" for x in self.eigenvalues]
        if len(values) > 6:
            values = [*values[:3], f"({len(values) - 6} more)", *values[-3:]]
        rows = [["eigenvalues", ", ".join(values)]]
        if self.shape == "bowl":
            rows.append(["condition number", f"{self.condition:.4g}"])
        if self.max_rate < math.inf:
            beyond = "diverges" if self.shape in ("bowl", "trough") else "overshoots"
            rows.append(["largest rate", f"{self.max_rate:.4g} (any more {beyond})"])
        if (steps := self.steps()) < math.inf:
            how = f"at rate {self.max_rate / 2:.4g}, to shrink the slowest error a millionfold"
            rows.append(["steps to expect", f"{steps:,} {how}"])
        if self.eigenvalues[0] < 0:
            rows.append(["curves down along", self._in_words(_signed(self._directions[:, 0]))])
        elif self.shape != "plane" and self.condition > 1.001:  # a round bowl has no slow direction
            rows.append(["slow direction", self._in_words(self.slow_direction)])
        return rows

    def _notes(self) -> list[str]:
        return [VERDICTS["gutter" if self.shape == "trough" and self._slopes else self.shape]]


def curvature(error: Value, weights: object, names: Sequence[str] | None = None) -> Curvature:
    """Predict plain gradient descent on an error, from its Hessian for one Value or a list.

    The predictions are exact where the error is quadratic, as a linear neuron's is, and
    otherwise hold only near the present weights. The limit is 2,000 weights in all. `names` has
    one for each weight, in place of the labels. No `.grad` is touched.

    >>> meals = np.array([[2, 3, 3], [0, 2, 2], [4, 1, 2], [1, 2, 1]])
    >>> w = Value([50, 50, 50])
    >>> E = (([750, 300, 850, 350] - meals @ w) ** 2).sum() / 2
    >>> curvature(E, w, names=["fish", "chips", "ketchup"])
    eigenvalues       0.5444, 8.09, 48.37
    condition number  88.84
    largest rate      0.04135 (any more diverges)
    steps to expect   1,221 at rate 0.02068, to shrink the slowest error a millionfold
    slow direction    chips against ketchup
    A bowl: it curves up in every direction.
    """
    leaving(None, "curvature", "call it outside")
    if callable(error) or hasattr(weights, "parameters"):
        raise TypeError(
            "curvature takes the computed error and its weights: curvature(E, w), or "
            "curvature(E, model.parameters())"
        )
    leaves = flatten(weights)
    require_values(error, *leaves)
    leaves = list(dict.fromkeys(leaves))
    size = sum(w.size for w in leaves)
    if not 0 < size <= MAX_WEIGHTS:
        raise ValueError(
            f"curvature takes from 1 to {MAX_WEIGHTS:,} weights, since it builds the whole "
            f"Hessian, and got {size:,}: pass one layer's weights, or use a smaller model"
        )
    names = _entry_names(leaves) if names is None else [str(name) for name in names]
    if len(names) != size:
        raise ValueError(f"got {len(names)} names for {size} weights: give one for each")
    if youngest_first(error).keys().isdisjoint(leaves):
        raise ValueError("the error was not computed from these weights: compute it again")

    gradient, hessian = _derivatives(error, leaves)
    if not (np.isfinite(hessian).all() and np.isfinite(gradient).all()):
        raise ValueError(
            "the error's derivatives are NaN or infinite here, so it has no curvature: if "
            "training has diverged, ask at the starting weights"
        )
    # Rounding leaves a true zero a little off, so the last quarter of the digits is not trusted.
    rounding = max(float(np.finfo(x.dtype).eps) for x in (error, *leaves)) ** 0.75
    own, largest = abs(hessian.diagonal()), abs(hessian).max() or 1.0
    if ((own > 0) & (own < rounding * largest)).any():
        # A weight in tiny units, or only rounding error? The error would not come out twice alike.
        again = abs(_derivatives(error, leaves, 0.7)[1].diagonal())
        own = np.where(abs(own - again) < own / 1000, own, 0)
    return Curvature(hessian, np.sqrt(np.where(own, own, largest)), gradient, names, rounding)


def _derivatives(error: Value, leaves: list[Value], seed: float = 1.0) -> tuple[Array, Array]:
    """The gradient and the Hessian, over all the weights in one row."""
    with setting(recording, True):
        slopes = gradients(error, leaves, np.full(error.shape, seed) if seed != 1 else None)
        gradient = shapes.concatenate(0, *(g.ravel() for g in slopes))
    order = between(youngest_first(gradient), [*leaves]) or {gradient: None}
    with setting(complaints, []):  # the caller reports a NaN, once
        blocks = jacobian_rows(gradient, order, leaves)
    hessian = np.hstack([block.reshape(gradient.size, -1) for block in blocks], dtype=float)
    return raw(gradient) / seed, (hessian + hessian.T) / (2 * seed)


def _eigen(hessian: Array, units: Array, rounding: float) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors, with 0 for each curvature that is only rounding error.

    Small beside the largest is not enough for that: measure one input in millimetres, and every
    other curvature is. So they are judged in `units` that give each weight a curvature of 1.
    """

    def without_noise(values: Array) -> Array:
        return np.where(abs(values) > rounding * abs(values).max(), values, 0)

    values, directions = np.linalg.eigh(hessian)
    plain, scaled = without_noise(values), hessian / units / units[:, None]
    if plain.all() or abs(scaled).max() > 2:  # the second is a saddle in any units
        return plain, directions
    bends, axes = np.linalg.eigh(scaled)
    bends = without_noise(bends)
    rank = np.count_nonzero(bends)
    if rank <= np.count_nonzero(plain):
        return plain, directions
    if bends.min() < 0 < bends.max():
        values[np.argsort(-abs(values))[rank:]] = 0
        return values, directions
    # The Hessian is R.T @ R, and R's singular values keep twice the digits of its eigenvalues.
    _, roots, rows = np.linalg.svd(np.sqrt(abs(bends))[:, None] * axes.T * units)
    values = np.where(np.arange(len(roots)) < rank, np.sign(bends.sum()) * roots**2, 0)
    return np.sort(values), rows[np.argsort(values)].T


def _entry_names(leaves: list[Value]) -> list[str]:
    names = []
    for k, w in enumerate(leaves):
        name = w.label or ("w" if len(leaves) == 1 else f"w{k}")
        names += [f"{name}{list(place)}" if place else name for place in np.ndindex(w.shape)]
    return names


def _signed(direction: Array) -> Array:
    """Of an eigenvector's two signs, the one that makes its first large entry positive."""
    return direction * np.sign(direction[abs(direction) >= 0.4 * abs(direction).max()][0])
