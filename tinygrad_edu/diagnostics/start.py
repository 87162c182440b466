"""Whether a network's starting weights let the signal through, forwards and backwards."""

from dataclasses import dataclass

import numpy as np

from ..engine import gradients, raw
from ..nn import Module
from ..notation import Table
from ..ops import Array
from .probe import Use, probe

# Beyond these, the slope is under 7% of its peak. tanh is a sigmoid squeezed to half the width.
FLAT_BEYOND = {"sigmoid": 4, "tanh": 2}


@dataclass(frozen=True)
class Layer:
    """One row of an `InitReport`."""

    size: tuple[int, int]  # inputs and units; for a convolution, a filter's weights and the filters
    activation: str
    predicted: float  # Var z = n E[w^2] E[x^2] + Var b, if the weights are random about zero
    measured: float  # Var z, over all cases and units
    saturated: float  # the share of z on the flat ends of a sigmoid or tanh
    dead: float  # the share of ReLU units that no case turns on
    gradient: float  # the root mean square of dE/dz, where that of the output is 1
    identical: int  # how many units have the same weights and bias as another
    problem: str  # the worst one, in a word; "" if there is none
    advice: str


@dataclass(frozen=True, repr=False)
class InitReport(Table):
    """What `init_report` found: a row in `layers` for each layer, and a `verdict`.

    >>> from tinygrad_edu import nn
    >>> report = init_report(nn.MLP([4, 3, 2], rng=0), np.eye(4))
    >>> report.verdict, report.layers[0].size
    ('healthy', (4, 3))
    """

    layers: list[Layer]
    _has_header = _flush_right = True

    @property
    def verdict(self) -> str:
        """The first layer's problem that has one, in a word; otherwise "healthy"."""
        return next((layer.problem for layer in self.layers if layer.problem), "healthy")

    def _rows(self) -> list[list[str]]:
        rows = [
            ["layer", "predicted Var z", "measured", "saturated", "dead", "gradient", "identical"]
        ]
        for i, row in enumerate(self.layers, 1):
            activation = "" if row.activation == "none" else f" {row.activation}"
            rows.append(
                [
                    f"{i}: {row.size[0]}-{row.size[1]}{activation}",
                    f"{row.predicted:.3g}",
                    f"{row.measured:.3g}",
                    f"{row.saturated:.0%}" if row.activation in FLAT_BEYOND else "-",
                    f"{row.dead:.0%}" if row.activation == "relu" else "-",
                    f"{row.gradient:.2g}",
                    str(row.identical),
                ]
            )
        return rows

    def _notes(self) -> list[str]:
        notes = []
        for problem in dict.fromkeys(layer.problem for layer in self.layers if layer.problem):
            where = [i for i, layer in enumerate(self.layers, 1) if layer.problem == problem]
            also = f" Likewise layer {', '.join(map(str, where[1:]))}." if where[1:] else ""
            advice = self.layers[where[0] - 1].advice
            notes.append(f"{problem.capitalize()} at layer {where[0]}: {advice}{also}")
        return notes or ["Healthy: the signal reaches the output, and the gradient every layer."]


def init_report(model: Module, inputs: object) -> InitReport:
    """Run a batch through a model, and say by layer whether its weights are a good start.

    No targets are needed: the gradient sent back from the output is unit-normal noise, the same
    each time. No `.grad` is touched.

    >>> from tinygrad_edu import nn
    >>> def too_wide(fan_in, fan_out, rng):
    ...     return rng.normal(0, 1, (fan_out, fan_in))
    >>> model = nn.MLP([784, 30, 10], nn.Sigmoid, init=too_wide, rng=0)
    >>> init_report(model, np.random.default_rng(1).normal(size=(500, 784)))
    layer              predicted Var z  measured  saturated  dead  gradient  identical
    1: 784-30 sigmoid              774       770        88%     -      0.16          0
    2: 30-10                      14.6      15.8          -     -         1          0
    Saturated at layer 1: 88% of z lie where sigmoid is flat and learns little. The weights
      are too large: use init.xavier_uniform.
    """
    output, uses = probe(model, inputs)
    noise = np.random.default_rng(0).normal(size=output.shape)
    noise /= np.sqrt(np.mean(noise**2))
    slopes = gradients(output, [use.z for use in uses], noise)
    return InitReport([_measure(use, raw(g), use is uses[-1]) for use, g in zip(uses, slopes)])


@np.errstate(all="ignore")  # an overflow is a finding, not an accident
def _measure(use: Use, slope: Array, is_last: bool) -> Layer:
    w, x = raw(use.layer.weight).astype(float), raw(use.x).astype(float)
    channels = -3 if w.ndim == 4 else -1  # a filter is a unit, and each of its places a case
    units, n = (w := w.reshape(len(w), -1)).shape
    b = np.zeros(units) if use.layer.bias is None else raw(use.layer.bias)
    z, slope = (
        np.moveaxis(a, channels, -1).reshape(-1, units).astype(float) for a in (raw(use.z), slope)
    )
    gain, power = n * np.mean(w**2), np.mean(x**2)
    variance, gradient = float(z.var()), float(np.sqrt(np.mean(slope**2)))
    saturated = float(np.mean(abs(z) > FLAT_BEYOND.get(use.activation, np.inf)))
    dead = float(np.mean((z <= 0).all(axis=0))) if use.activation == "relu" else 0.0
    _, first, kind, counts = np.unique(
        np.column_stack([w, b]), axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    identical = int(counts[counts > 1].sum())
    cure = _cure(use.activation, gain, power)

    # Output units each have a target of their own, so they may start small or alike.
    problem = advice = ""
    if identical and not is_last:
        problem, advice = "identical", f"{identical} of {units} units share their weights"
        if np.allclose(slope, slope[:, first[kind.ravel()]], atol=1e-6 * gradient):
            advice += " and get the same gradient, so they will never differ"
        advice += ". Draw the weights at random."
    elif saturated > 0.3:
        problem = "saturated"
        advice = (
            f"{saturated:.0%} of z lie where {use.activation} is flat and learns little. {cure}"
        )
    elif dead > 2 / 3 and len(z) >= 10:  # by chance, half are off when cases are few or alike
        problem = "dead"
        advice = (
            f"{dead:.0%} of the units are off for every case, and get no gradient. Centre the "
            "inputs, start the biases at zero, or use LeakyReLU."
        )
    elif not variance < 100:
        problem, advice = "exploding", f"Var z is {variance:.3g}, where about 1 is wanted. {cure}"
    elif variance < 0.01 and z.size > 1 and not is_last:
        problem, advice = "fading", f"Var z is {variance:.3g}, where about 1 is wanted. {cure}"
    elif not 1e-3 < gradient < 1e3:
        problem = "vanishing gradient" if gradient < 1 else "exploding gradient"
        advice = (
            f"it is {gradient:.2g} times the output's. Each later layer scales it, a sigmoid by "
            "1/4 at most: use fewer layers, tanh with Xavier's weights, or ReLU with He's."
        )
    return Layer(
        (n, units), use.activation, float(gain * power + b.var()), variance, saturated, dead,
        gradient, identical, problem, advice,
    )  # fmt: skip


def _cure(activation: str, gain: float, power: float) -> str:
    """Var z is the weights' gain, n E[w^2], times the inputs' power. Blame the one further off."""
    scheme = "init.he_normal" if activation == "relu" else "init.xavier_uniform"
    if abs(np.log(gain)) >= abs(np.log(power)):
        return f"The weights are too {'large' if gain > 1 else 'small'}: use {scheme}."
    return (
        f"Its inputs have a mean square of {power:.3g}: standardise the data, and use {scheme} "
        "in any layers before it."
    )
