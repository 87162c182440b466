"""Every feature, through its public interface. Each function takes a size and returns a call."""

import pickle

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Value, nn

FEATURES = {}  # title -> the function, and its usual size
rng = np.random.default_rng(0)


def feature(title, usual):
    return lambda make: FEATURES.setdefault(title, (make, usual))[0]


def deep(layers):
    """The error of a labelled tanh network, and its first weights."""
    model = nn.MLP([4] * (layers + 1), rng=0)
    X = rng.normal(size=(5, 4))
    E = (model(X) ** 2).sum()
    tg.label(X=X, E=E)
    return E, model[0].weight


def neuron(inputs):
    """The error of a logistic neuron made of scalars, and its first weight."""
    w, x = ([Value(a) for a in rng.normal(size=inputs) / 3] for _ in "wx")
    z = sum(a * b for a, b in zip(w, x))
    y = z.sigmoid()
    E = (1 - y) ** 2 / 2
    tg.label(w=w, x=x, z=z, y=y, E=E)
    return E, w[0]


@tg.exercise(X="n,d", t="n binary", w="d")
def logistic(X, t, w):
    y = 1 / (1 + np.exp(-(X @ w)))
    E = -(t * np.log(y) + (1 - t) * np.log(1 - y)).sum() / len(X)
    return E


def residual(h, steps):
    for _ in range(steps):
        h = h + np.sin(h) / steps
    return h.sum()


@feature("`backward`, a chain of n sums", 20_000)
def _(n):
    return lambda: sum([Value(1.0)] * n).backward()


@feature("`backward`, a loop over n rows", 1000)
def _(n):
    return lambda: sum(row.sum() for row in Value(np.ones((n, 20)))).backward()


@feature("`backward` past a NaN, n steps", 100)
def _(n):
    x = Value([-1.0, 4.0])
    return lambda: residual(np.where(x > 0, np.sqrt(x), 0), n).backward()


@feature("`grad`, n arrays", 100)
def _(n):
    return lambda: tg.grad(lambda p: sum(w.sum() for w in p))([np.ones(3)] * n)


@feature("`jvp`, n steps", 50)
def _(n):
    return lambda: tg.jvp(lambda h: residual(h, n), (np.ones(5),), (np.ones(5),))


@feature("`hessian`, n steps", 50)
def _(n):
    return lambda: tg.hessian(residual)(np.ones(5), n)


@feature("`vmap(grad)`, n steps", 50)
def _(n):
    return lambda: tg.vmap(tg.grad(residual), (0, None))(np.ones((20, 5)), n)


@feature("`jit`, compiling n steps", 100)
def _(n):
    return lambda: tg.jit(tg.grad(residual))(np.ones(5), n)


@feature("`jit`, a call that closes over n rows of 100", 1000)
def _(n):
    X = rng.normal(size=(n, 100))
    slope = tg.jit(tg.grad(lambda w: np.tanh(X @ w).sum()))
    slope(X[0])
    return lambda: slope(X[0])


@feature("`.at[i].set`, n times", 50)
def _(n):
    def fill():
        y = x = Value(np.ones(50))
        for i in range(n):
            y = y.at[i % 50].set(2 * x[i % 50])
        y.sum().backward()

    return fill


@feature("`nn.MLP`, building n layers", 20)
def _(n):
    return lambda: nn.MLP([4] * (n + 1), rng=0)


@feature("`parameters`, beside n stored activations", 200)
def _(n):
    model, h = nn.Linear(4, 4, rng=0), np.ones(4)
    model.kept = [h := model(h) for _ in range(n)]
    return model.parameters


@feature("`load_state_dict`, n layers", 20)
def _(n):
    model = nn.MLP([4] * (n + 1), rng=0)
    return lambda: model.load_state_dict(model.state_dict())


@feature("`nn.conv2d` and back, n images", 16)
def _(n):
    layer, X = nn.Conv2d(1, 8, 3, rng=0), rng.normal(size=(n, 1, 28, 28))
    return lambda: nn.max_pool2d(layer(X), 2).sum().backward()


@feature("`pickle`, a result n steps deep", 200)
def _(n):
    E = residual(Value(np.ones(5)), n)
    return lambda: pickle.loads(pickle.dumps(E))


@feature("`label`, n Values", 50)
def _(n):
    named = {f"w{i}": Value(1.0) for i in range(n)}
    return lambda: tg.label(named)


@feature("`derive`, n layers", 3)
def _(n):
    E, W = deep(n)
    return lambda: tg.derive(E, W).latex


@feature("`derive`, n unlabelled steps", 10)
def _(n):
    h = Value(np.ones(3), label="h")
    return lambda: str(tg.derive(residual(h, n), h))


@feature("`derive`, a neuron of n scalars", 10)
def _(n):
    E, w = neuron(n)
    return lambda: str(tg.derive(E, w))


@feature("`explain`, n layers", 3)
def _(n):
    E, W = deep(n)
    return lambda: str(tg.explain(E, W))


@feature("`draw`, a neuron of n scalars", 3)
def _(n):
    E, _ = neuron(n)
    return lambda: tg.draw(E)._repr_svg_()


@feature("`draw` with formulas, n layers", 2)
def _(n):
    E, _ = deep(n)
    return lambda: tg.draw(E, formulas=True)._repr_svg_()


@feature("`draw`, n steps, folded", 1000)
def _(n):
    E = residual(Value(np.ones(3)), n)
    return lambda: tg.draw(E)._repr_svg_()


@feature("`example`, n cases", 100)
def _(n):
    return lambda: logistic.example(rng=0, n=n, d=10)


@feature("`check`, a wrong claim on n cases", 100)
def _(n):
    E = logistic.example(rng=0, n=n, d=10)
    return lambda: tg.check(E, {"w": "X.T @ (y - t)"})


@feature("`check`, a wrong claim on n layers", 2)
def _(n):
    E, W = deep(n)
    return lambda: tg.check(E, {W: lambda X: X.T @ X})


@feature("`mark`, n different answers", 10)
def _(n):
    answers = {i: {"w": f"X.T @ (y - t) / n * {n + i} / {n}"} for i in range(n)}
    return lambda: tg.mark(logistic, answers)


@feature("`gradcheck`, a hidden layer of n", 30)
def _(n):
    model, X = nn.MLP([100, n, 10], rng=0), rng.normal(size=(32, 100))
    return lambda: tg.gradcheck(lambda model: (model(X) ** 2).mean(), model)


@feature("`curvature`, n weights", 20)
def _(n):
    w = Value(np.zeros(n))
    E = ((rng.normal(size=(500, n)) @ w - 1) ** 2).sum()
    return lambda: tg.curvature(E, [w])


@feature("`init_report`, n layers", 5)
def _(n):
    model, X = nn.MLP([50] * (n + 1), rng=0), rng.normal(size=(100, 50))
    return lambda: str(tg.init_report(model, X))


@feature("`plot.activations`, n cases", 200)
def _(n):
    from matplotlib.figure import Figure

    model, X = nn.MLP([20] * 4, rng=0), rng.normal(size=(n, 20))
    return lambda: tg.plot.activations(model, X, Figure().subplots())
