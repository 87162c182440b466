"""A one-screen tour: `python -m tinygrad_edu`."""

import os
from collections.abc import Callable
from itertools import count

import numpy as np

import tinygrad_edu as tg


def derive_and_confirm(output: tg.Value, wrt: tg.Value, measured: float) -> None:
    formula = tg.derive(output, wrt)
    output.backward()
    print(f"   {formula}")
    print(
        f"   formula {formula.evaluate():.6f}, backward() {wrt.grad:.6f}, measured {measured:.6f}"
    )


def slope(f: Callable[[float], float], at: float, step: float = 1e-6) -> float:
    """The slope by a centred difference, which owes nothing to the engine."""
    return float(f(at + step) - f(at - step)) / (2 * step)


def linear_neuron() -> None:
    print("1. A linear neuron, y = w*x, with E = (t - y)**2/2. The delta rule, derived:")
    w, x, t = tg.Value(0.5), tg.Value(2.0), tg.Value(3.0)
    y = w * x
    E = (t - y) ** 2 / 2
    tg.label(locals())
    derive_and_confirm(E, w, slope(lambda w: (3 - w * 2) ** 2 / 2, 0.5))


def logistic_neuron() -> None:
    print("\n2. A logistic neuron, y = 1/(1 + exp(-z)), built from exp, add and divide:")
    w, x, b, t = tg.Value(0.5), tg.Value(2.0), tg.Value(-0.3), tg.Value(1.0)
    z = w * x + b
    y = 1 / (1 + (-z).exp())
    E = (t - y) ** 2 / 2
    tg.label(locals())
    E.backward()
    picture = tg.draw(E, labelled_only=True, formulas=True)
    derive_and_confirm(y, z, slope(lambda z: 1 / (1 + np.exp(-z)), z.item()))
    print(f"   {tg.derive(E, w)}")
    names = (f"neuron-{n}.svg" if n > 1 else "neuron.svg" for n in count(1))
    name = next(name for name in names if not os.path.lexists(name))  # never replace a file
    try:
        picture.save(name)
        print(f"   Its graph is saved in this folder, as {name}.")
    except (ModuleNotFoundError, OSError) as error:
        print(f"   Its graph is not saved: {error}.")


def learn(meals: list[list[int]], rate: float, steps: int) -> str:
    """Guess 50 for each price, then follow the delta rule."""
    portions = np.array(meals)
    bills = portions @ [150, 50, 100]
    prices = tg.Value([50, 50, 50])
    for _ in range(steps):
        E = ((bills - portions @ prices) ** 2).sum() / 2
        E.backward()
        prices.data -= rate * prices.grad
    return f"({', '.join(f'{price:.5g}' for price in prices.data)})"


def cafe() -> None:
    print("\n3. Fish, chips and ketchup cost (150, 50, 100). We see only the bills, and guess 50.")
    print(f"   One step on portions (2, 5, 3), at rate 1/35: {learn([[2, 5, 3]], 1 / 35, 1)}")
    meals = [[2, 5, 3], [1, 1, 0], [3, 1, 1], [0, 2, 4], [1, 4, 1]]
    print(f"   500 steps on five different meals:            {learn(meals, 0.02, 500)}")


if __name__ == "__main__":
    linear_neuron()
    logistic_neuron()
    cafe()
