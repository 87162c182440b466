"""Two kinds of progress: a perceptron improves its weights, and a linear neuron its outputs.

Each rule guarantees one thing, and lets the other get worse on the way.
"""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_edu as tg

rng = np.random.default_rng(3)

# The perceptron. `good` is generously feasible: it gets every case right by a margin of at least
# the input's squared length, and so every update brings w nearer to it.
X = rng.normal(size=(60, 2)) * [1, 0.25] @ [[0.8, 0.6], [-0.6, 0.8]]
truth = np.array([-0.5, 0.87])
X = X[abs(X @ truth) > 0.08]
t = np.sign(X @ truth)
good = truth * np.max((X**2).sum(axis=1) / abs(X @ truth))
w = tg.Value([1.0, -1.0])
distances, mistakes = [], []
while True:
    wrong = np.flatnonzero(t * (X @ w.data) <= 0)
    distances.append(np.linalg.norm(w.data - good))
    mistakes.append(len(wrong))
    if not len(wrong):
        break
    n = rng.choice(wrong)
    (-t[n] * (X[n] @ w)).backward()  # the gradient is -t x, so this step is the perceptron rule
    w.data -= w.grad

# The linear neuron, at the café, with batch steps.
X = np.array([[2, 5, 3], [1, 2, 4], [4, 3, 1], [3, 1, 2]])
true_prices = np.array([150, 50, 100])
w = tg.Value([50, 50, 50])
errors, chips = [], []
for _ in range(21):
    E = ((X @ true_prices - X @ w) ** 2).sum() / 2
    errors.append(E.item())
    chips.append(abs(w.data[1] - true_prices[1]))
    E.backward()
    w.data -= 0.006 * w.grad

panels = [
    ("perceptron", "distance to good weights", distances),
    ("linear neuron", "total error E", errors),
    ("perceptron", "cases wrong", mistakes),
    ("linear neuron", "error in the price of chips", chips),
]
fig, axes = plt.subplots(2, 2, figsize=(8.5, 5), sharex="col", layout="constrained")
for ax, (learner, measure, values) in zip(axes.flat, panels):
    rises = np.flatnonzero(np.diff(values) > 0)
    print(f"{learner}: {measure} rose on {len(rises)} of {len(values) - 1} steps")
    ax.plot(values, "o-", color=tg.plot.COLOURS[0], markersize=3)
    ax.plot(rises + 1, np.take(values, rises + 1), "^", color=tg.plot.COLOURS[1], label="got worse")
    ax.set_ylabel(measure)
    ax.locator_params(integer=True)
axes[0, 0].set(title="Perceptron: the weights always improve")
axes[1, 0].set(title="but the outputs may not", xlabel="update")
axes[0, 1].set(title="Linear neuron: the error always falls", yscale="log")
axes[1, 1].set(title="but a weight may get worse", xlabel="batch step")
axes[1, 1].legend(frameon=False, loc="lower right")
fig.savefig("02_perceptron_and_delta_rule.png", dpi=150)
