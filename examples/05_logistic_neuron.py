"""The logistic neuron learns by the delta rule times one more factor, its slope y(1 - y)."""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_edu as tg

# The engine is told only about exp and division. It finds y(1 - y) for itself.
w, x, b, t = tg.Value(0.5), tg.Value(2.0), tg.Value(-0.3), tg.Value(1.0)
z = w * x + b
y = 1 / (1 + np.exp(-z))
E = (t - y) ** 2 / 2
tg.label(locals())
for top, bottom in [(z, w), (z, x), (y, z), (y, w), (E, w)]:
    print(tg.derive(top, bottom))

z = tg.Value(np.linspace(-8, 8, 161))
y = 1 / (1 + np.exp(-z))
y.sum().backward()  # each y depends on its own z alone, so z.grad holds every slope
print(f"steepest slope {z.grad.max():.2f}; at z = 8 it is {z.grad[-1]:.4f}")


def learn(start):
    """The outputs of a neuron with input 1 as it learns to say 1."""
    w = tg.Value(start)
    outputs = []
    for _ in range(300):
        y = w.sigmoid()
        outputs.append(y.item())
        ((1 - y) ** 2 / 2).backward()
        w.data -= 1.0 * w.grad
    return np.array(outputs)


fig, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.3), layout="constrained")
left.plot(z.data, y.data, color="0.4", label="y")
left.plot(z.data, y.data * (1 - y.data), color=tg.plot.COLOURS[0], label="y(1 − y)")
left.plot(z.data[::5], z.grad[::5], ".", color=tg.plot.COLOURS[1], label="dy/dz by backward()")
left.set(title="The slope vanishes at both ends", xlabel="z")
left.legend(frameon=False)

# So a neuron that is confidently wrong learns more slowly than one that is slightly wrong.
for start, colour, dashes in zip([-1, -3, -5], tg.plot.COLOURS, ["-", "--", "-."]):
    outputs = learn(start)
    print(f"from z = {start}, y passes 0.5 after {np.argmax(outputs > 0.5)} steps")
    right.plot(outputs, dashes, color=colour, label=f"from z = −{-start}")
right.set(title="The more wrong, the slower the start", xlabel="step", ylabel="y (target 1)")
right.legend(frameon=False)
fig.savefig("05_logistic_neuron.png", dpi=150)
