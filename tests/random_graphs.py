"""Random programs, for holding a whole feature to an oracle.

    f, inputs = random_graph(seed)

`f(*inputs)` is one number. It runs on arrays (complex ones too) and on Values, and stays inside
its domain for any inputs in [-2, 2]. `f.source` is its text.
"""

import numpy as np

SHAPES = [(), (3,), (2, 3), (1, 3), (3, 3), (3, 2), (2, 2, 3)]
LARGEST = 30  # a result that might grow beyond this is squashed

# Each row: an expression, and a bound on its size given the bounds a and b on its operands'.
STEPS = [
    ("{a} + {b}", "a + b"),
    ("{a} - {b}", "a + b"),
    ("{a} * {b}", "a * b"),
    ("{a} / (1 + {b} ** 2)", "a"),
    ("{a} @ {b}", "6 * a * b"),
    ("{a} @ {b}.T", "6 * a * b"),
    ("np.where({a} > 0.1, {b}, 0.5 * {a})", "a + b"),
    ("np.maximum({a}, {b} - 0.3)", "a + b + 1"),
    ("np.stack([{a}, {b}])", "a + b"),
    ("np.concatenate([{a}, {b}])", "a + b"),
    ("np.maximum({a}, 0)", "a"),
    ("np.tanh({a})", "1"),
    ("np.sin({a})", "1"),
    ("1 / (1 + np.exp(-{a}))", "1"),
    ("np.exp(-({a} ** 2) / 4)", "1"),
    ("np.log(1.5 + {a} ** 2)", "a + 1"),
    ("np.sqrt(1 + {a} ** 2)", "a + 1"),
    ("{a} ** 2", "a * a"),
    ("2 - {a} / 3", "a + 2"),
    ("np.sum({a}, axis=0)", "6 * a"),
    ("np.mean({a}, axis=-1, keepdims=True)", "a"),
    ("np.max({a}, axis=-1)", "a"),
    ("np.mean({a})", "a"),
    ("{a}.T", "a"),
    ("{a}[-1]", "a"),
    ("{a}[..., ::-1]", "a"),
    ("{a}[[1, 0, 1]]", "a"),
    ("{a}.reshape(-1)", "a"),
]


def random_graph(seed):
    """A function that returns one number, and a list of float arrays to call it on."""
    rng = np.random.default_rng(seed)
    shapes = [SHAPES[i] for i in rng.integers(len(SHAPES), size=rng.integers(1, 4))]
    inputs = [rng.uniform(-2, 2, shape) for shape in shapes]
    values = {f"x{i}": x for i, x in enumerate(inputs)}
    bounds = dict.fromkeys(values, 2)
    lines, unused = [f"def f({', '.join(values)}):"], list(values)

    steps = rng.integers(4, 13)
    while len(lines) <= steps:
        template, bound = STEPS[rng.integers(len(STEPS))]
        a, b = str(rng.choice(unused)), str(rng.choice(list(values)))  # b makes nodes shared
        text = template.format(a=a, b=b)
        try:
            value = np.asarray(eval(text, {"np": np}, values))
        except (ValueError, IndexError):  # these shapes do not fit: draw another step
            continue
        n = value.shape[:1]
        column_meets_row = {values[a].shape, values[b].shape} == {(*n, 1), n}  # the engine warns
        if value.size > 24 or max(value.shape, default=0) > 6 or column_meets_row:
            continue
        name, size = f"h{len(lines)}", eval(bound, {"a": bounds[a], "b": bounds[b]})
        if size > LARGEST:
            text, size = f"2 * np.sin(({text}) / {int(size**0.5)})", 2
        lines.append(f"    {name} = {text}")
        values[name], bounds[name] = value, size
        unused = [x for x in unused if x != a and (x != b or "{b}" not in template)] + [name]

    # Uneven weights, because a plain sum would hide entries that changed places.
    weights = {x: rng.uniform(0.5, 1.5, values[x].shape).round(2).tolist() for x in unused}
    lines.append(
        "    return " + " + ".join(f"np.sum({x} * np.array({weights[x]}))" for x in unused)
    )
    source, names = "\n".join(lines), {"np": np}
    exec(source, names)
    names["f"].source = source
    return names["f"], inputs
