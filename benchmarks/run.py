"""Time tinygrad_edu against its peers, each library in a process of its own.

    pip install -e ".[bench]"
    python benchmarks/run.py [networks] [float32] [scalar] [workloads] [scaling] [tools]

Gradients are compared before anything is timed. A time is the median of seven timed batches.
"""

import gc
import multiprocessing
import statistics
import subprocess
import sys
import time
import timeit
import tracemalloc

import networks
import numpy as np
import workloads

ROWS = [(8, (3, 1)), (4, (2, 4, 1)), (100, (2, 16, 16, 1)), (128, (784, 128, 10))]
ROWS += [(512, (784, 1024, 1024, 10))]
OURS, EAGER_PEERS = (
    ["eager", "value_and_grad", "jit"],
    ["pytorch", "pytorch_plain", "hips", "mygrad"],
)


def seconds(step):
    once = max(timeit.timeit(step, number=3) / 3, 1e-6)
    number = max(1, int(0.15 / once))
    # The collector stays on, as it is for users.
    return statistics.median(timeit.repeat(step, gc.enable, repeat=7, number=number)) / number


def arrays(result):
    if isinstance(result, list | tuple):
        return [x for part in result for x in arrays(part)]
    return [] if result is None else [np.array(result, float)]


def measure(make, args, expected, weigh):
    step = make(*args)
    start = time.perf_counter()
    found = arrays(step())
    first = time.perf_counter() - start
    for ours, theirs in zip(found, expected or found, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())
    taken, peak = seconds(step), None
    if weigh:  # a second call, together with whatever the first one kept
        step = make(*args)
        tracemalloc.start()
        step()
        gc.collect()
        tracemalloc.reset_peak()
        step()
        peak = tracemalloc.get_traced_memory()[1]
    return {"time": taken, "first": first, "peak": peak, "result": found}


def apart(function, *args):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, args)


def compare(libraries, make, args_for, weigh=()):
    """Measure each library; the first one's result is what the others must match."""
    found = {}
    for name in libraries:
        expected = found[libraries[0]]["result"] if found else None
        found[name] = apart(measure, make, args_for(name), expected, name in weigh)
    return found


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
    ratios = ["best eager peer / eager", "eager / by_hand", "jax_jit / jit", "by_hand / jit"]
    heading(f"Tanh networks, {dtype}, microseconds", "batch, layers", *names, *ratios, "compile ms")
    for batch, sizes in ROWS:
        found = compare(
            names, network, lambda x, r=(batch, sizes): (x, *r, dtype), ["by_hand", *OURS]
        )
        t = {name: found[name]["time"] * 1e6 for name in names}
        row(
            f"{batch}, {'-'.join(map(str, sizes))}",
            *t.values(),
            min(t[name] for name in EAGER_PEERS) / t["eager"],
            t["eager"] / t["by_hand"],
            t["jax_jit"] / t["jit"],
            t["by_hand"] / t["jit"],
            (found["jit"]["first"] - found["jit"]["time"]) * 1e3,
        )
    peaks = {name: found[name]["peak"] / found["by_hand"]["peak"] for name in ("eager", "jit")}
    print(
        "\nPeak memory on the last row, over by_hand's:",
        *(f"{k} {v:.2f}" for k, v in peaks.items()),
    )


def time_scalars():
    names = ["micrograd", "eager", "jit"]
    found = compare(names, networks.scalar_network, lambda name: (name,), names[:2])
    heading("Scalar network", "library", "ms", "micrograd / this", "first call, s", "peak MB")
    for name, x in found.items():
        ratio = found["micrograd"]["time"] / x["time"]
        row(name, x["time"] * 1e3, ratio, x["first"], x["peak"] / 1e6 if x["peak"] else "")


def time_workloads():
    names = ["pytorch", "eager", "jit", "jax_jit"]
    heading("Other work, microseconds", "work", *names, "pytorch / eager", "jax_jit / jit")
    for work in workloads.WORKLOADS:
        found = compare(names, workloads.workload, lambda name, work=work: (work, name))
        t = [found[name]["time"] * 1e6 for name in names]
        row(work, *t, t[0] / t[1], t[3] / t[2])
    for size in ((32, [20, 32, 4]), (128, [784, 128, 10])):
        found = compare(names[:3], workloads.adam_step, lambda name, size=size: (*size, name))
        t = [x["time"] * 1e6 for x in found.values()]
        row(f"Adam step, {size[0]} x {'-'.join(map(str, size[1]))}", *t, "", t[0] / t[1], "")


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
            x = apart(measure, growing, (kind, n), None, True)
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
        row(name, seconds(call) * 1e3)

    def start(module):
        command = [sys.executable, "-c", f"import {module}"]
        return min(timeit.repeat(lambda: subprocess.run(command, check=True), repeat=15, number=1))

    print(f"\nimport tinygrad_edu / import numpy: {start('tinygrad_edu') / start('numpy'):.2f}")


SECTIONS = {
    "networks": time_networks,
    "float32": lambda: time_networks("float32"),
    "scalar": time_scalars,
    "workloads": time_workloads,
    "scaling": time_scaling,
    "tools": time_tools,
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
