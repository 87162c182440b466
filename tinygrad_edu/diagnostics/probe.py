"""Running a model once, and reading from its graph what each Linear layer did."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine import Value, by_age, history, leaving, raw, recording, setting
from ..engine import users as users_of
from ..nn import Linear, Module
from ..ops import elementwise, linalg, shapes

KNOWN = (elementwise.sigmoid, elementwise.tanh, elementwise.relu)


@dataclass
class Use:
    """One use of a Linear layer: z = layer(x), and h = activation(z)."""

    layer: Linear
    x: Any
    z: Any
    h: Any
    activation: str  # "sigmoid", "tanh", "relu", "other" or "none"


def probe(model: Module, inputs: Any) -> tuple[Value, list[Use]]:
    """The model's output, and its Linear layers in the order in which they ran."""
    leaving(None, "looking inside a model", "do it outside")
    if not isinstance(model, Module):
        raise TypeError(f"expected an nn.Module and then its inputs, not a {type(model).__name__}")
    with setting(recording, True):
        output = model(inputs)
    if not isinstance(output, Value):
        raise TypeError(
            f"the model returned a {type(output).__name__}: it needs an nn.Linear layer, and "
            "must return one Value"
        )
    users: dict[Any, list[Any]] = users_of(history(output))

    def made_from(x: Any, op: Any) -> list[Any]:
        return [y for y in users.get(x, []) if y.call.op is op and y.call.nodes[-1] is x]

    uses: dict[Value, Use] = {}
    for _, layer in model.named_modules():
        if not isinstance(layer, Linear):
            continue
        for transposed in made_from(layer.weight, shapes.transpose):
            for product in made_from(transposed, linalg.matmul):
                sums = [z for z in users[product] if z.call.nodes[-1] is layer.bias]
                for z in [product] if layer.bias is None else sums:
                    uses[z] = Use(layer, product.call.inputs[0], z, *_activation(z, users))
    if not uses:
        raise ValueError("the model's output came through no nn.Linear layer: build it from those")
    ordered = [uses[z] for z in sorted(uses, key=by_age)]
    if not ordered[0].x.size or not np.isfinite(raw(ordered[0].x)).all():
        raise ValueError("the inputs are empty, or hold NaN or infinity: pass a batch of real data")
    return output, ordered


@np.errstate(all="ignore")
def _activation(z: Value, users: dict[Any, list[Any]]) -> tuple[Value, str]:
    """The last thing computed entry by entry from z alone, and the name of that function."""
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
