"""`Module`: a function that keeps its parameters in its attributes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from textwrap import indent
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data import as_array
from ..engine import (
    Unrecorded,
    Value,
    as_value,
    between,
    by_age,
    leaving,
    raw,
    reachable,
    warn,
)
from ..naming import Standard
from ..ops import Array
from .members import Holder, has_numbers, locate, once, parts_of, put, stage, walk

SYMBOLS = {"weight": "W", "bias": "b"}  # what textbooks call these attributes


class Module(Holder):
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

    _learnt: tuple[str, ...] = ()  # the attributes that were given parameters
    _cached: tuple[str, ...] = ()  # those that did not exist until `forward` set them

    def forward(self, *inputs: Any, **options: Any) -> Any:
        """The module's function. Run it by calling the module: `model(x)`."""
        raise NotImplementedError(f"{type(self).__name__} needs a method forward(self, x)")

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        return self.forward(*inputs, **options)

    def named_modules(self) -> list[tuple[str, Module]]:
        """This module and all those inside it, each once, with the path to it.

        >>> from tinygrad_edu import nn
        >>> [name for name, _ in nn.MLP([2, 3, 1]).named_modules()]
        ['', '0', '1', '2']
        """
        return once([(name, x) for name, x in walk(self) if isinstance(x, Module)])

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Each parameter, with the path to it. A shared one appears once.

        >>> from tinygrad_edu import nn
        >>> [(name, p.label) for name, p in nn.MLP([2, 3, 1]).named_parameters()]
        [('0.weight', 'W1'), ('0.bias', 'b1'), ('2.weight', 'W2'), ('2.bias', 'b2')]
        """
        return once([*self._contents()[0].items()])

    def parameters(self) -> list[Value]:
        """The Values to be learnt, for an optimiser or for `gradients`.

        >>> from tinygrad_edu import nn
        >>> [p.shape for p in nn.Linear(2, 3).parameters()]
        [(3, 2), (3,)]
        """
        return [p for _, p in self.named_parameters()]

    def _contents(self) -> tuple[dict[str, Value], dict[str, Any]]:
        """By path: the parameters, and the other numbers that a saved model needs."""
        leaves: dict[str, Value] = {}
        results: dict[Value, str] = {}
        others = {}
        for owner, attribute, path, x in _numbers_in(self):
            if isinstance(x, Value) and x.differentiable and x.op:
                results[x] = path
            elif _is_leaf(x) and (type(x) is not Unrecorded or attribute in owner._learnt):
                leaves[path] = x
            elif attribute not in owner._cached and not np.asarray(raw(x)).dtype.hasobject:
                others[path] = x
        # An activation kept for a look is computed from parameters. A scaled weight is not.
        order = dict.fromkeys(sorted(reachable(results), key=by_age, reverse=True))
        activations = between(order, leaves.values())
        for x, path in results.items():
            if x not in activations:
                warn(
                    f"{path!r} is computed from another Value, so it is not a parameter and will "
                    "not be learnt. Do the arithmetic first: Value(0.1 * a), not 0.1 * Value(a)",
                    UserWarning,
                )
        return leaves, others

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

    def state_dict(self) -> dict[str, Array]:
        """A copy of the model's numbers as plain arrays, with PyTorch's keys and layout.

        Beside the parameters it has any plain arrays, NumPy scalars and detached Values, such as
        a mean to centre by, except in attributes that did not exist until `forward` set them.
        Store it with `np.savez(path, **model.state_dict())`.

        >>> from tinygrad_edu import nn
        >>> nn.Linear(3, 2).state_dict()["bias"]
        array([0., 0.])
        """
        leaving(None, "state_dict()", "call it outside")
        leaves, others = self._contents()
        return {name: np.array(raw(x), order="C") for name, x in (leaves | others).items()}

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        """Set the model's numbers from a `state_dict` or from `np.load(path)`: all, or none.

        Every parameter must be there. Other arrays may be left out, and may go where None is now.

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
        leaves, _ = self._contents()
        faults = [f"{key!r} is missing" for key in leaves if key not in state]
        others = {key: np.array(raw(state[key])) for key in state if key not in leaves}
        faults += [f"{key!r} is not in this model" for key in others if not self._has_room(key)]
        loaded: dict[Value, Array] = {}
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
        for key, array in others.items():
            steps, there, left = locate(self, key)
            put(self, steps + left, _in_the_form_of(there, array))

    def _has_room(self, key: str) -> bool:
        """Whether an array that is no parameter of this model has a place in it."""
        _, there, left = locate(self, str(key))
        if not left and has_numbers(there):
            return True
        if str(key).rpartition(".")[2] in SYMBOLS:  # of a layer that this model was built without
            return False
        if not left:
            return isinstance(there, int | float | list | tuple | None) and not parts_of(there)
        if isinstance(there, list | tuple) and not left[0].isdecimal():
            return False
        learns = any(isinstance(x, Module) or _is_leaf(x) for _, x in walk(there))
        return isinstance(there, dict | list | tuple | None) and not learns

    def __setattr__(self, name: str, x: object) -> None:
        parts = [*walk(x, SYMBOLS.get(name, name))]
        leaves = [part for _, part in parts if _is_leaf(part)]
        if name not in vars(self) and stage() == "forward":
            vars(self)["_cached"] = (*self._cached, name)
        # A result from no_grad is a leaf too. It is a parameter in the place of one, or in
        # __init__. Anywhere else it is an activation that was kept for a look.
        if name not in self._learnt and any(
            type(leaf) is not Unrecorded or stage() == "__init__" for leaf in leaves
        ):
            vars(self)["_learnt"] = (*self._learnt, name)
        super().__setattr__(name, x)
        for path, part in parts:
            if isinstance(part, Value) and not part.op and not part.label:
                part.label = Standard(path.replace(".", "_"))
        if any(isinstance(part, Module) for _, part in parts):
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


def _in_the_form_of(old: Any, array: Array) -> object:
    """Loaded numbers, as the kind of thing that they replace."""
    if isinstance(old, Value):
        return as_value(array).detach()
    if hasattr(old, "iloc") and old.shape == array.shape:  # pandas lines numbers up by their names
        return type(old)(array, *old.axes)
    return array[()]


def _is_leaf(x: object) -> bool:
    return isinstance(x, Value) and x.differentiable and not x.op


def _numbers_in(model: Module) -> Iterator[tuple[Module, str, str, Any]]:
    """Each Value and array, after its module, the attribute that it is in, and its path."""
    owners = {}
    for path, x in walk(model):
        if isinstance(x, Module):
            owners[path] = x
            continue
        prefix = path
        while prefix not in owners:
            prefix = prefix.rpartition(".")[0]
        yield owners[prefix], path[len(prefix) :].lstrip(".").partition(".")[0], path, x
