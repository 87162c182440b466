"""`Module`: a function that keeps its parameters in its attributes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from textwrap import indent
from typing import Any

from ..data import as_array
from ..engine import Value, leaving, raw, warn, youngest_first
from ..naming import Standard

SYMBOLS = {"weight": "W", "bias": "b"}  # what textbooks call these attributes


class Module:
    """The base of every layer and model. Subclass it and write `forward`.

    Its parameters are the leaf Values in its attributes, however deep in other modules, lists and
    dicts they lie. One that has no label takes its attribute's name.

    >>> class Neuron(Module):
    ...     def __init__(self):
    ...         self.w, self.b = Value([1.0, 2.0]), Value(0.5)
    ...
    ...     def forward(self, x):
    ...         return x @ self.w + self.b
    >>> Neuron()([3, 4])
    Value(11.5)
    """

    def forward(self, *inputs: Any, **options: Any) -> Any:
        """The module's function. Run it by calling the module: `model(x)`."""
        raise NotImplementedError(f"{type(self).__name__} needs a method forward(self, x)")

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        return self.forward(*inputs, **options)

    def _members(self) -> dict[str, Any]:
        return vars(self)

    def named_modules(self) -> list[tuple[str, Module]]:
        """This module and all those inside it, each once, with the path to it.

        >>> from tinygrad_edu import nn
        >>> [name for name, _ in nn.MLP([2, 3, 1]).named_modules()]
        ['', '0', '1', '2']
        """
        return _once([(name, x) for name, x in _walk(self) if isinstance(x, Module)])

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Each parameter, with the path to it. A shared one appears once.

        >>> from tinygrad_edu import nn
        >>> [(name, p.label) for name, p in nn.MLP([2, 3, 1]).named_parameters()]
        [('0.weight', 'W1'), ('0.bias', 'b1'), ('2.weight', 'W2'), ('2.bias', 'b2')]
        """
        return _once(self._leaves())

    def parameters(self) -> list[Value]:
        """The Values to be learnt, for an optimiser or for `gradients`.

        >>> from tinygrad_edu import nn
        >>> [p.shape for p in nn.Linear(2, 3).parameters()]
        [(3, 2), (3,)]
        """
        return [p for _, p in self.named_parameters()]

    def _leaves(self) -> list[tuple[str, Value]]:
        values = [(name, x) for name, x in _walk(self) if isinstance(x, Value) and x.differentiable]
        leaves = [(name, x) for name, x in values if x.call is None]
        for name, x in values:
            # An activation kept for a look is computed from parameters. A scaled weight is not.
            if x.call is not None and {p for _, p in leaves}.isdisjoint(youngest_first(x)):
                warn(
                    f"{name!r} is computed from another Value, so it is not a parameter and will "
                    "not be learnt. Do the arithmetic first: Value(0.1 * a), not 0.1 * Value(a)",
                    UserWarning,
                )
        return leaves

    def zero_grad(self) -> None:
        """Clear every parameter's `.grad`.

        >>> from tinygrad_edu import nn
        >>> layer = nn.Linear(2, 1)
        >>> layer([3, 4]).backward()
        >>> layer.zero_grad()
        >>> layer.weight.grad
        array([[0., 0.]])
        """
        for p in self.parameters():
            p.grad = None

    def state_dict(self) -> dict[str, Any]:
        """A copy of the parameters as plain arrays, with PyTorch's keys and layout.

        Store it with `np.savez(path, **model.state_dict())`.

        >>> from tinygrad_edu import nn
        >>> nn.Linear(3, 2).state_dict()["bias"]
        array([0., 0.])
        """
        leaving(None, "state_dict()", "call it outside")
        return {name: raw(p)[...].copy() for name, p in self._leaves()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Set the parameters from a `state_dict` or from `np.load(path)`: all of them, or none.

        >>> from tinygrad_edu import nn
        >>> layer = nn.Linear(2, 1)
        >>> layer.load_state_dict({"weight": [[1, 2]], "bias": [10]})
        >>> layer([3, 4])
        Value([21.])
        """
        if not isinstance(state, Mapping):
            raise TypeError(
                f"load_state_dict takes a dict of arrays, not a {type(state).__name__}: pass "
                "other.state_dict(), or np.load(path)"
            )
        leaves = dict(self._leaves())
        faults = [f"{key!r} is missing" for key in leaves if key not in state]
        faults += [f"{key!r} is not in this model" for key in state if key not in leaves]
        loaded: dict[Value, Any] = {}
        for key, p in leaves.items():
            if key not in state:
                continue
            try:
                array = as_array(raw(state[key])).astype(p.dtype)
            except (TypeError, ValueError) as error:
                raise type(error)(f"nothing was loaded, because of {key!r}: {error}") from None
            if array.shape != p.shape:
                faults.append(f"{key!r} has shape {array.shape} where the model has {p.shape}")
            elif loaded.setdefault(p, array).tobytes() != array.tobytes():
                faults.append(f"{key!r} is shared with an earlier key but holds other numbers")
        if faults:
            raise ValueError(
                f"nothing was loaded: {'; '.join(faults)}. Build the model with the same layers "
                "as the one that was saved"
            )
        for p, array in loaded.items():
            p.data = array

    def __setattr__(self, name: str, x: Any) -> None:
        super().__setattr__(name, x)
        for path, part in _walk(x, SYMBOLS.get(name, name)):
            if isinstance(part, Value) and part.call is None and not part.label:
                part.label = Standard(path.replace(".", "_"))
        if any(isinstance(part, Module) for _, part in _walk(x)):
            self._number_layers()

    def _number_layers(self) -> None:
        """Turn several W and b into W1, b1, W2, b2. Labels of the user's own stay."""
        layers = [m for _, m in self.named_modules() if "weight" in vars(m)]
        if len(layers) < 2:
            return
        for number, layer in reversed(list(enumerate(layers, 1))):  # so a first use has last word
            for attribute, symbol in SYMBOLS.items():
                p: Any = vars(layer).get(attribute)
                label = getattr(p, "label", "")
                if type(label) is Standard and re.fullmatch(rf"{symbol}\d*", label):
                    p.label = Standard(f"{symbol}{number}")

    def __repr__(self) -> str:
        members = self._members().items()
        inside = "".join(f"\n({name}): {x!r}" for name, x in members if isinstance(x, Module))
        return type(self).__name__ + (f"({indent(inside, '  ')}\n)" if inside else "()")


def _walk(x: Any, path: str = "", above: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The modules and Values at or inside x, each with its dotted path."""
    if id(x) in above:  # a child may point back to its parent
        return
    if isinstance(x, Module | Value):
        yield path, x
    if isinstance(x, Module):
        x, above = x._members(), (*above, id(x))
    if isinstance(x, dict | list | tuple):
        for key, part in x.items() if isinstance(x, dict) else enumerate(x):
            if isinstance(part, Module | Value | dict | list | tuple):
                yield from _walk(part, f"{path}.{key}" if path else str(key), above)


def _once(named: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    first: dict[int, tuple[str, Any]] = {}
    for name, x in named:
        first.setdefault(id(x), (name, x))
    return list(first.values())
