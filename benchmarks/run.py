"""Time tinygrad_edu against its peers, and print the tables of docs/performance.md.

pip install -e ".[bench]"
python benchmarks/run.py [networks] [float32] [scalar] [workloads] [scaling] [tools] [profile]
"""

import compileall
import subprocess
import sys
import timeit
from functools import partial

import networks
import numpy as np
import workloads
from timing import compare, take_turns, turn

ROWS = [(8, (3, 1)), (4, (2, 4, 1)), (100, (2, 16, 16, 1)), (128, (784, 128, 10))]
ROWS += [(512, (784, 1024, 1024, 10))]
OURS = ["eager", "value_and_grad", "jit"]
EAGER_PEERS = ["pytorch", "pytorch_plain", "hips", "mygrad"]


def row(*cells):
    def text(x):
        return x if isinstance(x, str) else f"{x:,.0f}" if x >= 100 else f"{x:.3g}"

    print("| " + " | ".join(map(text, cells)) + " |", flush=True)


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def network(library, batch, sizes, dtype):
    return getattr(networks, library)(*networks.problem(batch, sizes, dtype))


def time_networks(dtype="float64"):
    names = ["by_hand", *OURS, *EAGER_PEERS, "jax_jit"]
    rows = {}
    for batch, sizes in ROWS:
        weigh = ["by_hand", "eager", "jit"] if (batch, sizes) == ROWS[-1] else []
        arguments = {name: (name, batch, sizes, dtype) for name in names}
        rows[f"{batch}, {'-'.join(map(str, sizes))}"] = compare(network, arguments, weigh)
    heading(f"Tanh networks, {dtype}, microseconds", "batch, layers", *names)
    for title, found in rows.items():
        row(title, *(x["time"] * 1e6 for x in found.values()))

    ratios = ["best eager peer / eager", "by_hand / eager", "jax_jit / jit", "by_hand / jit"]
    heading("Ratios: over 1 is a win", "batch, layers", *ratios, "first jit call, ms")
    for title, found in rows.items():
        t = {name: x["time"] for name, x in found.items()}
        row(
            title,
            min(t[name] for name in EAGER_PEERS) / t["eager"],
            t["by_hand"] / t["eager"],
            t["jax_jit"] / t["jit"],
            t["by_hand"] / t["jit"],
            found["jit"]["first"] * 1e3,
        )
    print("\nPeak memory on the last row, over by_hand's:", end="")
    print(*(f" {x} {found[x]['peak'] / found['by_hand']['peak']:.2f}" for x in ("eager", "jit")))


def time_scalars():
    names = ["micrograd", "eager", "jit"]
    found = compare(networks.scalar_network, {name: (name,) for name in names}, names[:2])
    heading("Scalar network", "library", "ms", "micrograd / this", "first call, s", "peak MB")
    for name, x in found.items():
        ratio = found["micrograd"]["time"] / x["time"]
        row(name, x["time"] * 1e3, ratio, x["first"], x["peak"] / 1e6 or "")


def time_workloads():
    names = ["pytorch", "eager", "transform", "jit", "jax_jit"]
    heading("Other work, microseconds", "work", *names, "pytorch / eager", "jax_jit / jit")
    for work in workloads.WORKLOADS:
        found = compare(workloads.workload, {name: (work, name) for name in names})
        t = [x["time"] * 1e6 for x in found.values()]
        row(work, *t, t[0] / t[1], t[4] / t[3])
    for batch, sizes in ((32, [20, 32, 4]), (128, [784, 128, 10])):
        names = ["pytorch", "eager", "jit"]
        found = compare(workloads.adam_step, {name: (batch, sizes, name) for name in names})
        torch, eager, jit = (x["time"] * 1e6 for x in found.values())
        title = f"Adam step, {batch} x {'-'.join(map(str, sizes))}"
        row(title, torch, eager, "", jit, "", torch / eager, "")


def growing(kind, n):
    import tinygrad_edu as tg

    x = tg.Value(1.0 if kind == "chain" else np.ones((n, 20)))
    if kind == "chain":
        return lambda: sum([x] * n, x).backward()
    return lambda: sum(row.sum() for row in x).backward()


def time_scaling():
    heading("Growth, forward plus backward", "graph", "n", "microseconds / n", "bytes / n")
    for kind, sizes in (("chain", (10**4, 10**5, 10**6)), ("rows", (10**3, 10**4, 10**5))):
        for n in sizes:
            x = compare(growing, {kind: (kind, n)}, [kind])[kind]
            row(kind, n, x["time"] * 1e6 / n, x["peak"] / n)


def time_tools():
    import tinygrad_edu as tg

    heading("Tools, once their libraries are loaded", "call", "ms")
    w, x, t = tg.Value(0.5), tg.Value(2.0), tg.Value(1.0)
    y = 1 / (1 + np.exp(-w * x))
    E = (t - y) ** 2 / 2
    tg.label(locals())
    deep, wide = tg.nn.MLP([200] * 11, rng=0), tg.nn.MLP([784, 128, 10], rng=0)
    X = np.random.default_rng(0).normal(size=(32, 784))
    deep_E, huge = (deep(X[:, :200]) ** 2).sum(), sum([w * x for _ in range(32_500)])
    for name, call in {
        "derive, logistic neuron": lambda: str(tg.derive(E, w)),
        "derive, 10 layers of 200": lambda: str(tg.derive(deep_E, deep.parameters()[0])),
        "explain, logistic neuron": lambda: str(tg.explain(E, w)),
        "draw to SVG, logistic neuron": lambda: tg.draw(E)._repr_svg_(),
        "draw to SVG, 65,000 nodes": lambda: tg.draw(huge)._repr_svg_(),
        "check, a wrong claim": lambda: tg.check(E, {w: lambda x, t, y: -x * (t - y)}),
        "gradcheck, 784-128-10": lambda: tg.gradcheck(lambda m: (m(X) ** 2).mean(), wide),
    }.items():
        row(name, take_turns({name: partial(turn, call)})[name] * 1e3)

    def start(module):
        command = [sys.executable, "-c", f"import {module}"]
        return timeit.timeit(lambda: subprocess.run(command, check=True), number=3)

    compileall.compile_dir(tg.__path__[0], quiet=True)  # as pip does, and has done for NumPy
    t = take_turns({module: partial(start, module) for module in ("tinygrad_edu", "numpy")})
    print(f"\nimport tinygrad_edu / import numpy: {t['tinygrad_edu'] / t['numpy']:.2f}")


def time_stages():
    """Where a step of the smallest network goes."""
    from tinygrad_edu import Value, jit, value_and_grad
    from tinygrad_edu.engine import backward, graph, passes

    arrays, X, t = networks.problem(*ROWS[0], float)
    params = [Value(p) for p in arrays]
    E, one = networks.loss(params, X, t), np.float64(1)
    order = graph.youngest_first(E)
    grads = backward.backpropagate(order, one)
    calls = [(c.op, c.parents, grads[x], c.output, c.args) for x in order if (c := x.call)]
    compiled, module = jit(value_and_grad(networks.loss)), {}
    compiled(arrays, X, t)
    exec(compiled.source, module)
    steps = {
        "arrays": lambda: networks.loss(arrays, X, t),
        "values": lambda: networks.loss(params, X, t),
        "order": lambda: graph.youngest_first(E),
        "rules": lambda: [backward.run_rules(*call) for call in calls],
        "loop": lambda: backward.backpropagate(order, one),
        "checked": lambda: passes.differentiate(order, one, params),
        "whole": networks.eager(arrays, X, t),
        "jit": partial(compiled, arrays, X, t),
        "source": partial(module["loss"], arrays, X, t),
    }
    s = take_turns({name: partial(turn, step) for name, step in steps.items()})
    heading("One eager step of the smallest network", "stage", "microseconds", "%")
    stages = {
        "forward: NumPy's arithmetic": s["arrays"],
        "forward: dispatch, and recording six nodes": s["values"] - s["arrays"],
        "ordering the graph": s["order"],
        "backward: the rules": s["rules"],
        "backward: the loop, and undoing broadcasts": s["loop"] - s["rules"],
        "looking for NaNs": s["checked"] - s["loop"],
    }
    stages["the rest: clearing, storing and reading `.grad`"] = s["whole"] - sum(stages.values())
    for name, taken in {**stages, "whole step": s["whole"]}.items():
        row(name, taken * 1e6, f"{100 * taken / s['whole']:.0f}")
    print(f"\nUnder jit, the generated code is {s['source'] / s['jit']:.0%} of a call")


SECTIONS = {
    "networks": time_networks,
    "float32": lambda: time_networks("float32"),
    "scalar": time_scalars,
    "workloads": time_workloads,
    "scaling": time_scaling,
    "tools": time_tools,
    "profile": time_stages,
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
