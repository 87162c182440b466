"""The error surface of a linear neuron is a bowl. Two ways lead down it.

A batch step crosses the contour at a right angle. An online step sees one case, and heads
straight for the line of weights that would get that case right.
"""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_edu as tg

X = np.array([[1.0, 0.5], [0.5, 1.0]])
t = X @ [2.0, 1.0]
START = [-1.5, 2.0]


def error(w, cases=slice(None)):
    return ((t[cases] - X[cases] @ w) ** 2).sum() / 2


def descend(batches, rate):
    w = tg.Value(START)
    path = [w.data.copy()]
    for cases in batches:
        error(w, cases).backward()
        w.data -= rate * w.grad
        path.append(w.data.copy())
    return np.array(path)


def angle(a, b):
    return np.degrees(np.arccos(a @ b / np.linalg.norm(a) / np.linalg.norm(b)))


batch = descend([[0, 1]] * 80, rate=0.25)
online = descend([[0], [1]] * 40, rate=0.8)

w = tg.Value(START, label="w")
bowl = tg.curvature(error(w), w)
print(f"Hessian {bowl.hessian.round(2).tolist()}, X.T @ X {(X.T @ X).round(2).tolist()}")
print(bowl)
print("with the first case alone it is a", tg.curvature(error(w, [0]), w).shape)

# Find the contour's direction with no gradient: of all short moves, the one that changes E least.
turns = np.linspace(0, np.pi, 3600)
moves = np.column_stack([np.cos(turns), np.sin(turns)])
contour = min(moves, key=lambda move: abs(error(START + 1e-6 * move) - error(START)))
constraint = np.array([-X[0, 1], X[0, 0]])
print(f"batch step to the contour: {angle(batch[1] - batch[0], contour):.0f} degrees")
print(f"online step to its constraint: {angle(online[1] - online[0], constraint):.0f} degrees")
print(f"batch ends at {batch[-1].round(1)}, online at {online[-1].round(1)}")

fig, (left, right) = plt.subplots(1, 2, figsize=(8, 3.7), sharey=True, layout="constrained")
for ax in (left, right):
    tg.plot.error_surface(error, (-2, 3.5), (-0.5, 4), ax=ax)
tg.plot.descent_path(batch, ax=left)
tg.plot.constraint_lines(X, t, ax=right, label="one case exactly right")
tg.plot.descent_path(online, ax=right, color=tg.plot.COLOURS[1])
left.set_title("Batch: across the contours")
right.set(title="Online: towards each case's line in turn", ylabel="")
right.legend(loc="lower left")
fig.savefig("03_bowl.png", dpi=150)
