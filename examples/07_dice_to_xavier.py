"""From dice to Xavier: variances add, so a unit with many inputs needs small weights."""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import init, nn, optim

rng = np.random.default_rng(0)

# Variance is the mean squared distance from the mean. x and y list all 36 throws of two dice.
x, y = np.mgrid[1:7, 1:7].reshape(2, -1)
throws = rng.integers(1, 7, size=10_000)
print(f"one die: Var = {x.var():.3f} = 35/12; 10,000 throws estimate {throws.var():.3f}")
print(f"  slip: E[x^2] = {np.mean(x**2):.3f} leaves out the mean")
print(f"two dice: Var = {(x + y).var():.3f} = 35/6; variances add, though the means are not zero")
print(f"  slip: a cross term of 2 E[xy] for 2 Cov(x, y) gives {2 * (x.var() + np.mean(x * y)):.3f}")
print(f"one die counted twice: Var = {(x + x).var():.3f}, 2^2 times as much, being correlated")

# A unit adds up 784 pixels as we added two dice: Var z = n Var(w) E[x^2].
X = rng.normal(size=(10_000, 784))
starts = {
    "every weight 1": np.ones((30, 784)),
    "sd 1/28": init.lecun_normal(784, 30, rng=rng),
    "slip: sd 1/784": rng.normal(0, 1 / 784, size=(30, 784)),
    "slip: every weight 1/28": np.full((30, 784), 1 / 28),
}
fig, axes = plt.subplots(2, 3, figsize=(9.5, 5.4), height_ratios=[1, 2], layout="constrained")
print("\nweights                   predicted  measured  beyond 4  mean slope")
for name, weights in starts.items():
    z = tg.Value(X @ weights.T)
    z.sigmoid().sum().backward()
    predicted, flat = 784 * np.mean(weights**2), np.mean(abs(z.data) > 4)
    print(f"{name:25}{predicted:10.3g}{z.data.var():10.3g}{flat:10.1%}{z.grad.mean():12.3f}")
for ax, (name, weights) in zip(axes[0], starts.items()):
    ax.hist(nn.Sigmoid()(X @ weights.T).ravel(), 41, range=(0, 1), color=tg.plot.COLOURS[1])
    ax.set(title=f"sigmoid, {name}", xlabel="activation", yticks=[])

# The last slip has the right variance, but units that start alike get the same gradient.
model = nn.MLP([784, 30, 1], nn.Sigmoid, init=lambda n, m, rng: np.full((m, n), 1 / 28))
optimiser = optim.SGD(model.parameters(), lr=0.1)
for _ in range(50):
    optimiser.zero_grad()
    nn.mse_loss(model(X[:200]), X[:200, :1]).backward()
    optimiser.step()
print(f"after 50 steps the equal units differ by {np.ptp(model[0].weight.data, axis=0).max():.9f}")

# Three schemes. LeCun's and Glorot's both go by the name Xavier, and agree on square layers.
print("\nVar z in ten square ReLU layers, which each drop half of the signal:")
schemes = {"LeCun": init.lecun_normal, "Glorot": init.xavier_normal, "He": init.he_normal}
for ax, (name, scheme) in zip(axes[1], schemes.items()):
    model = nn.MLP([200] * 11, nn.ReLU, init=scheme, rng=0)
    report = tg.init_report(model, X[:500, :200])
    variances = [layer.measured for layer in report.layers]
    print(f"{name:7} first {variances[0]:.2f}, last {variances[-1]:.4f}: {report.verdict}")
    ax.semilogy(range(1, 11), [row.predicted for row in report.layers], "0.4", label="predicted")
    ax.semilogy(range(1, 11), variances, "o", color=tg.plot.COLOURS[0], label="measured")
    ax.set(title=f"ten ReLU layers, {name}", xlabel="layer", ylim=(5e-4, 10))
axes[1, 0].set_ylabel("Var z")
axes[1, 2].legend(frameon=False, loc="lower right")
fig.savefig("07_dice_to_xavier.png", dpi=150)
