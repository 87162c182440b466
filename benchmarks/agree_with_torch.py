"""Load our weights into PyTorch, train both for ten steps, and print the largest differences.

Run it with `python benchmarks/agree_with_torch.py`. It needs torch, and fails on a disagreement.
"""

from itertools import product

import numpy as np
import torch

from tinygrad_edu import nn, optim

ACTIVATIONS = ["Sigmoid", "Tanh", "ReLU", "LeakyReLU", "Softplus", "Softmax"]
OPTIMISERS = [("SGD", {"lr": 0.02}), ("SGD", {"lr": 0.02, "momentum": 0.9}), ("Adam", {"lr": 0.01})]
TOLERANCE = {np.float64: 1e-12, np.float32: 1e-4}


def differences(dtype, activation, loss, target, reduction, optimiser):
    """How far apart the outputs are at the start, and the parameters after any of ten steps."""
    X = np.random.default_rng(1).normal(size=(16, 5)).astype(dtype)
    ours = nn.MLP([5, 8, 3], getattr(nn, activation), rng=0, dtype=dtype)
    middle = getattr(torch.nn, activation)(**({"dim": -1} if activation == "Softmax" else {}))
    theirs = torch.nn.Sequential(torch.nn.Linear(5, 8), middle, torch.nn.Linear(8, 3))
    theirs.to(torch.from_numpy(X).dtype)
    theirs.load_state_dict({key: torch.from_numpy(x) for key, x in ours.state_dict().items()})
    outputs = abs(ours(X).data - theirs(torch.from_numpy(X)).detach().numpy()).max()

    name, settings = optimiser
    sides = [
        (ours, nn, getattr(optim, name)(ours.parameters(), **settings), np.asarray),
        (
            theirs,
            torch.nn.functional,
            getattr(torch.optim, name)(theirs.parameters(), **settings),
            torch.from_numpy,
        ),
    ]
    parameters = []
    for _ in range(10):
        for model, losses, stepper, convert in sides:
            stepper.zero_grad()
            error = getattr(losses, loss)(model(convert(X)), convert(target), reduction=reduction)
            error.backward()
            stepper.step()
        state = theirs.state_dict()
        parameters += [abs(x - state[key].numpy()).max() for key, x in ours.state_dict().items()]
    return outputs, np.max(parameters)


rng = np.random.default_rng(2)
print(f"PyTorch {torch.__version__}, NumPy {np.__version__}")
for dtype, tolerance in TOLERANCE.items():
    tasks = [
        ("mse_loss", rng.normal(size=(16, 3)).astype(dtype)),
        ("binary_cross_entropy_with_logits", rng.integers(2, size=(16, 3)).astype(dtype)),
        ("cross_entropy", rng.integers(3, size=16)),
        ("cross_entropy", rng.dirichlet([1, 1, 1], size=16).astype(dtype)),
    ]
    runs = product(ACTIVATIONS, tasks, ["mean", "sum"], OPTIMISERS)
    found = np.array([differences(dtype, a, *task, r, o) for a, task, r, o in runs])
    outputs, parameters = found.max(axis=0)
    print(
        f"{dtype.__name__}, {len(found)} runs: outputs {outputs:.1e}, parameters {parameters:.1e}"
    )
    if not found.max() < tolerance:
        raise SystemExit(f"a difference is over {tolerance}")
