"""Hidden units have no targets. Backpropagation gives them error derivatives instead."""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import nn, optim

# One step on the network of Matt Mazur's "A Step by Step Backpropagation Example".
x, t = np.array([0.05, 0.10]), np.array([0.01, 0.99])
W1, W2 = tg.Value([[0.15, 0.20], [0.25, 0.30]]), tg.Value([[0.40, 0.45], [0.50, 0.55]])


def forward():
    h = (W1 @ x + 0.35).sigmoid()
    z = W2 @ h + 0.60
    y = z.sigmoid()
    return h, z, y, ((t - y) ** 2).sum() / 2


h, z, y, E = forward()
E.backward()
print(f"E = {E:.9f}")
# The three equations of backpropagation, each by hand and then by the engine.
print("dE/dz = y(1 - y) dE/dy:", y.data * (1 - y.data) * y.grad, z.grad)
print("dE/dh = W2.T dE/dz:    ", W2.data.T @ z.grad, h.grad)
print("dE/dW2[0] = h dE/dz[0]:", h.data * z.grad[0], W2.grad[0])
optim.SGD([W1, W2], lr=0.5).step()  # only now, when every gradient has been taken
print("w1..w4 =", *(f"{w:.9f}" for w in W1.data.flat))
print("w5..w8 =", *(f"{w:.9f}" for w in W2.data.flat))
print(f"next E = {forward()[-1]:.9f}")

# XOR: no single neuron can learn it, but a hidden layer can.
X, t = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([[0], [1], [1], [0]])
networks = {
    "one neuron": nn.Sequential(nn.Linear(2, 1, rng=0), nn.Sigmoid()),
    "four hidden units": nn.Sequential(*nn.MLP([2, 4, 1], nn.Sigmoid, rng=0), nn.Sigmoid()),
}
fig, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.4), layout="constrained")
for (name, model), colour, dashes in zip(networks.items(), tg.plot.COLOURS[1::-1], ["--", "-"]):
    optimiser = optim.SGD(model.parameters(), lr=1.0, momentum=0.9)
    errors = []
    for _ in range(500):
        E = nn.mse_loss(model(X), t, reduction="sum") / 2
        optimiser.zero_grad()
        E.backward()
        optimiser.step()
        errors.append(E.item())
    print(f"XOR with {name}:", model(X).data.ravel().round(1))
    left.plot(errors, dashes, color=colour, label=name)
left.set(title="Learning XOR", xlabel="step", ylabel="error E")
left.legend(frameon=False)

side = np.linspace(-0.25, 1.25, 100)
outputs = model(np.stack(np.meshgrid(side, side), axis=-1)).data[..., 0]
shading = right.contourf(side, side, outputs, np.linspace(0, 1, 11), cmap="cividis")
for (x1, x2), (target,) in zip(X, t):
    right.text(x1, x2, target, ha="center", va="center", bbox={"boxstyle": "circle", "fc": "white"})
right.set(title="What the network learnt", xlabel="$x_1$", ylabel="$x_2$", aspect="equal")
right.set(xticks=[0, 1], yticks=[0, 1])
fig.colorbar(shading, label="output y", ticks=[0, 0.5, 1])
fig.savefig("06_backpropagation.png", dpi=150)
