"""Time tinygrad_edu against its peers, and print the tables of docs/performance.md as Markdown.

pip install -e ".[bench]"
python benchmarks/run.py [SECTION ...]
"""

import argparse
import gc
import timeit

import convolution
import networks
import workloads
from timing import compare, heading, row, turn
from workloads import attention, embedding, hessian, jacobian, network, per_example, recurrent

GRADIENTS = {
    "Linear, 12 × 4-2": (network, 12, 4, 2),
    "Tanh, 6 × 3-5-1": (network, 6, 3, 5, 1),
    "Tanh, 80 × 2-20-20-2": (network, 80, 2, 20, 20, 2),
    "Tanh, 64 × 784-100-10": (network, 64, 784, 100, 10),
    "Tanh, 256 × 784-512-512-10": (network, 256, 784, 512, 512, 10),
    "Embedding, 200 × 4 of 4,000 × 48": (embedding, 200, 4000, 48),
    "Attention by einsum, 12 × 48 × 56": (attention, 12, 48, 56),
    "Recurrent, 40 steps of 12 × 24": (recurrent, 40, 12, 24),
}
DERIVATIVES = {
    "Jacobian, 24 inputs": (jacobian, 24),
    "Jacobian, 300 inputs": (jacobian, 300),
    "Hessian, 16 weights": (hessian, 16, 120),
    "Hessian, 300 weights": (hessian, 300, 500),
    "Per-example, 48 × 8-20-4": (per_example, 48, 8, 20, 4),
    "Per-example, 100 × 300-40-10": (per_example, 100, 300, 40, 10),
}


def lead(times, ours, theirs):
    """How many times faster we are."""
    ratio = times[theirs] / times[ours]
    return f"{ratio:.2f}×" if ratio < 1 else f"{ratio:.1f}×" if ratio < 20 else f"{ratio:.0f}×"


def scalar():
    times, firsts = compare(networks.scalar_network, ["micrograd", "backward", "jit"])
    heading("A network of 65,000 scalar nodes", "Library", "ms", "Over micrograd", "First call, s")
    for name, title in {"micrograd": "micrograd", "backward": "`backward`", "jit": "`jit`"}.items():
        row(title, times[name] * 1e3, lead(times, name, "micrograd"), firsts[name])


def gradients():
    columns = "PyTorch, µs", "`backward`", "`grad`", "`jit`", "`jit` over `jax.jit`"
    heading("Gradients, over PyTorch", "Work", *columns)
    for title, work in GRADIENTS.items():
        t, _ = compare(workloads.step, ["pytorch", "backward", "grad", "jit", "jax"], *work)
        leads = [lead(t, ours, "pytorch") for ours in ("backward", "grad", "jit")]
        row(title, t["pytorch"] * 1e6, *leads, lead(t, "jit", "jax"))
    for batch, sizes in ((24, [16, 40, 5]), (64, [784, 100, 10])):
        t, _ = compare(networks.adam_step, ["pytorch", "backward", "jit"], batch, sizes)
        title = f"Adam step, {batch} × {'-'.join(map(str, sizes))}"
        leads = lead(t, "backward", "pytorch"), "", lead(t, "jit", "pytorch"), ""
        row(title, t["pytorch"] * 1e6, *leads)


def derivatives():
    columns = "PyTorch, µs", "Eager", "`jit`", "`jit` over `jax.jit`"
    heading("Many derivatives at once, over PyTorch", "Work", *columns)
    for title, work in DERIVATIVES.items():
        t, _ = compare(workloads.step, ["pytorch", "grad", "jit", "jax"], *work)
        leads = [lead(t, ours, "pytorch") for ours in ("grad", "jit")]
        row(title, t["pytorch"] * 1e6, *leads, lead(t, "jit", "jax"))


def convolutions():
    names = {"by hand": "im2col by hand", "backward": "`backward`", "jit": "`jit`"}
    names["pytorch"] = "PyTorch"
    heading("A convolutional network's gradients, in ms", "Work", *names.values())
    for title, shapes in convolution.NETWORKS.items():
        times, _ = compare(convolution.step, names, *shapes)
        row(title, *(seconds * 1e3 for seconds in times.values()))


def marking():
    from marking import ANSWERS, answer_sheets, network

    from tinygrad_edu import mark

    sheets = answer_sheets()
    heading("Marking a two-layer network's gradients", "Work", "Seconds")
    seconds = timeit.timeit(lambda: mark(network, sheets), gc.enable, number=1)
    row(f"{len(sheets)} students, {len(ANSWERS)} typed answers each", seconds)


def growth():
    from growth import FEATURES

    def seconds(call):  # a slow call is made once, since SymPy would remember the answer
        first = timeit.timeit(call, gc.enable, number=1)
        return min(first, turn(call)) if first < 0.02 else first

    heading("Each feature at two sizes", "Call", "n", "ms", "ms at 10n", "Growth")
    for title, (make, n) in FEATURES.items():
        make(n - 1)()  # loads the libraries that it needs
        usual, large = seconds(make(n)), seconds(make(10 * n))
        row(title, f"{n:,}", usual * 1e3, large * 1e3, f"{large / usual:.1f}×")


SECTIONS = {f.__name__: f for f in (scalar, gradients, derivatives, convolutions, marking, growth)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
    chosen = parser.parse_args().sections or SECTIONS
    if unknown := set(chosen) - set(SECTIONS):
        parser.error(f"no section is called {unknown.pop()}: choose from {', '.join(SECTIONS)}")
    for section in chosen:
        SECTIONS[section]()
