"""Running a model once, and reading from its graph what each layer with weights did."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine import Node, Value, by_age, history, leaving, raw, recording, setting
from ..engine import users as users_of
from ..nn import Conv2d, Linear, Module
from ..ops import Op, elementwise, linalg, shapes

Users = dict[Node, list[Any]]
KNOWN = (elementwise.sigmoid, elementwise.tanh, elementwise.relu)


@dataclass
class Use:
    """One use of a layer: z = layer(x), and h = activation(z)."""

    layer: Linear | Conv2d
    x: Value  # for a convolution, the windows that it saw, with their padding
    z: Value
    h: Value
    activation: str  # "sigmoid", "tanh", "relu", "other" or "none"


def probe(model: Module, inputs: object) -> tuple[Value, list[Use]]:
    """The model's output, and its Linear and Conv2d layers in the order in which they ran."""
    leaving(None, "looking inside a model", "do it outside")
    if not isinstance(model, Module):
        raise TypeError(f"expected an nn.Module and then its inputs, not a {type(model).__name__}")
    with setting(recording, True):
        output = model(inputs)
    if not isinstance(output, Value):
        raise TypeError(
            f"the model returned a {type(output).__name__}: it needs an nn.Linear or nn.Conv2d "
            "layer, and must return one Value"
        )
    users = users_of(history(output))
    uses = {
        z: Use(layer, x, z, *_activation(z, users))
        for _, layer in model.named_modules()
        if isinstance(layer, Linear | Conv2d)
        for x, z in (_products if isinstance(layer, Linear) else _convolutions)(layer, users)
    }
    if not uses:
        raise ValueError(
            "the model's output came through no nn.Linear or nn.Conv2d layer: build it from those"
        )
    ordered = [uses[z] for z in sorted(uses, key=by_age)]
    if not ordered[0].x.size or not np.isfinite(raw(ordered[0].x)).all():
        raise ValueError("the inputs are empty, or hold NaN or infinity: pass a batch of real data")
    return output, ordered


def _products(layer: Linear | Conv2d, users: Users) -> Iterator[tuple[Value, Value]]:
    """x and z, for each z = x @ W.T + b."""

    def made_from(x: Node, op: Op) -> list[Any]:
        return [y for y in users.get(x, []) if y.op is op and y.call.nodes[-1] is x]

    for transposed in made_from(layer.weight, shapes.transpose):
        for product in made_from(transposed, linalg.matmul):
            sums = [z for z in users[product] if z.call.nodes[-1] is layer.bias]
            for z in [product] if layer.bias is None else sums:
                yield product.inputs[0], z


def _convolutions(layer: Linear | Conv2d, users: Users) -> Iterator[tuple[Value, Value]]:
    """The windows and z, for each z = conv2d(x, W, b)."""
    for z in users.get(layer.weight, []):
        if z.op.composite and z.op.name == "conv2d":
            inside = history(z, stop=set(z.call.nodes[1:]))
            yield next(y for y in reversed(inside) if y.op is linalg.einsum).inputs[0], z


@np.errstate(all="ignore")
def _activation(z: Value, users: Users) -> tuple[Value, str]:
    """The last thing computed entry by entry from z alone, and the name of that function."""
    pooled = [y for y in users[z] if y.op.composite and y.op.name == "max_pool2d"]
    if pooled and not any(y.op.elementwise for y in users[z]):  # pooling may come first
        return _activation(pooled[0], users)
    chain = {z: None}
    waiting = list(users[z])
    for node in waiting:  # grows as we go
        alone = all(x in chain or not x.ndim for x in node.call.nodes)
        if node.call.op.elementwise and alone and node not in chain:
            chain[node] = None
            waiting += users[node]
    _, *after = sorted((x for x in chain if x.differentiable), key=by_age)
    if not after:
        return z, "none"
    # Its numbers give away a function that was written out by hand, such as 1/(1 + exp(-z)).
    found = [op for op in KNOWN for x in after if x.call and x.call.op is op]
    found += [op for op in KNOWN if np.allclose(raw(after[-1]), op(raw(z)), atol=0)]
    return after[-1], found[0].name if found else "other"
