"""Correlated inputs make learning slow, by an amount that can be predicted.

If chips and ketchup nearly always come in equal portions, the bills fix the sum of their prices
and say little about the difference. The bowl is then steep one way and nearly flat the other.
The steep way limits the rate, and the flat way takes all the time.
"""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_edu as tg

best = np.array([1.0, 1.0])
START = [-2.0, 2.0]

# Two columns with mean 0, variance 1 and no correlation, to be mixed.
noise = np.random.default_rng(0).normal(size=(50, 2))
a, b = np.sqrt(50) * np.linalg.qr(noise - noise.mean(axis=0))[0].T


def make_error(rho):
    X = np.column_stack([a, rho * a + np.sqrt(1 - rho**2) * b])
    t = X @ best
    return lambda w: ((t - X @ w) ** 2).sum() / 2


rhos = [0.5, 0.9, 0.99, 0.999]
predicted, measured, paths = [], [], {}
print("  rho  condition  (1+rho)/(1-rho)  predicted steps  measured")
for rho in rhos:
    error, w = make_error(rho), tg.Value(START)
    bowl = tg.curvature(error(w), w, names=["chips", "ketchup"])
    goal = abs((w.data - best) @ bowl.slow_direction) / 1e6
    path = paths[rho] = [w.data.copy()]
    while abs((w.data - best) @ bowl.slow_direction) > goal:
        error(w).backward()
        w.data -= bowl.max_rate / 2 * w.grad
        path.append(w.data.copy())
    predicted.append(bowl.steps())
    measured.append(len(path) - 1)
    theory = (1 + rho) / (1 - rho)
    print(f"{rho:5}{bowl.condition:11.0f}{theory:17.0f}{predicted[-1]:17}{measured[-1]:10}")
print(bowl)

fig, (*surfaces, ax) = plt.subplots(1, 3, figsize=(9.5, 3.3), layout="constrained")
for surface, rho in zip(surfaces, [0.5, 0.99]):
    tg.plot.error_surface(make_error(rho), (-2.5, 3), (-1.5, 4), ax=surface)
    tg.plot.descent_path(paths[rho][:21], ax=surface)
    surface.plot(*best, "*", color=tg.plot.COLOURS[1], markersize=10)
    surface.set(title=f"20 steps at ρ = {rho}", xlabel="price of chips", ylabel="price of ketchup")
ax.semilogy(predicted, color="0.4", label="predicted")
ax.semilogy(measured, "o", color=tg.plot.COLOURS[0], label="measured")
ax.set_xticks(range(len(rhos)), rhos)
ax.set(title="Steps to gain six digits", xlabel="correlation ρ")
ax.legend(frameon=False)
fig.savefig("04_correlated_inputs.png", dpi=150)
