"""The delta rule at the café: learn the prices from nothing but the bills.

A linear neuron guesses a bill as y = x @ w, for portions x and prices w. The first meal and its
numbers are from lecture 3 of Hinton's Neural Networks for Machine Learning.
"""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_edu as tg

FOODS = ["fish", "chips", "ketchup"]
true_prices = np.array([150, 50, 100])

# One meal, one step. The delta rule is a step of gradient descent on the squared error.
x, t = np.array([2, 5, 3]), 850
w = tg.Value([50, 50, 50])
y = x @ w
E = (t - y) ** 2 / 2
E.backward()
print(f"guessed bill {y.data:g}, gradient {w.grad}")
w.data -= w.grad / 35
print(f"prices after one step {w.data}: chips were right, and are now wrong")

# One meal cannot settle three prices, however often it is eaten.
for _ in range(20):
    ((t - x @ w) ** 2 / 2).backward()
    w.data -= w.grad / 35
print(f"that meal for ever {w.data.round(2)}")

# Thirty different meals can, even though the cashier makes small mistakes.
rng = np.random.default_rng(0)
X = rng.integers(0, 6, size=(30, 3))
t = X @ true_prices + rng.normal(0, 10, size=30)
w = tg.Value([50, 50, 50])
history = [w.data.copy()]
for _ in range(300):
    y = X @ w
    E = ((t - y) ** 2).sum() / 2
    E.backward()
    w.data -= 0.001 * w.grad
    history.append(w.data.copy())

# Least squares gets there in one go. We iterate because that carries over to many layers.
exact = np.linalg.lstsq(X, t)[0]
print(f"delta rule    {w.data.round(2)}")
print(f"least squares {exact.round(2)}")
tg.label(X=X, t=t, w=w, y=y, E=E)
print("the gradient that did it:", tg.derive(E, w))

fig, ax = plt.subplots(figsize=(6, 3.4), layout="constrained")
for food, prices, goal, colour in zip(FOODS, np.transpose(history), exact, tg.plot.COLOURS):
    ax.axhline(goal, color="0.3", linestyle=":", linewidth=1)
    ax.plot(prices[:61], color=colour, linewidth=2)
    ax.text(60, goal + 3, food, color=colour, ha="right")
ax.set(xlabel="batch step", ylabel="price", xlim=(0, 61), ylim=(40, 165))
ax.set_title("The delta rule finds the least-squares prices (dotted)")
fig.savefig("01_delta_rule.png", dpi=150)
