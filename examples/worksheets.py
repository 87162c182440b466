"""Five variants of a backpropagation exam question and their keys, as PDFs that are ready to print.

    python examples/worksheets.py [FOLDER] [--paper letter]

For another question, change the function below. A variant's number is its seed, so running this
again gives the same sheets. It will not replace a file.
"""

import argparse
import sys
from pathlib import Path

import tinygrad_edu as tg


@tg.exercise(X="n,d", W="d,k", v="k", t="n")
def hidden_layer(X, W, v, t):
    Z = X @ W
    H = Z.relu()
    y = H @ v
    E = ((y - t) ** 2).sum() / 2
    return E


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("folder", nargs="?", type=Path, default="worksheets")
parser.add_argument("--paper", choices=["A4", "letter"], default="A4")
options = parser.parse_args()

VARIANTS = range(1, 6)
paths = {
    (n, kind): options.folder / f"{kind}-{n}.pdf" for n in VARIANTS for kind in ("sheet", "key")
}
if taken := [path for path in paths.values() if path.exists()]:
    sys.exit(f"{taken[0]} exists, so nothing was written: move it, or name another folder.")
options.folder.mkdir(parents=True, exist_ok=True)

for n in VARIANTS:
    E = hidden_layer.example(rng=n, n=2, d=2, k=2)
    task = "Fill in each value, then each edge's rule and each gradient of E."
    heading = f"Variant {n}. Name: {'_' * 30}\n{task}"
    sheet = tg.draw(E, labelled_only=True, worksheet="all", formulas="blank", title=heading)
    heading = f"Variant {n}. Key\n{task}"
    key = tg.draw(E, labelled_only=True, worksheet="key", formulas=True, title=heading)
    sheet.save(paths[n, "sheet"], paper=options.paper)
    key.save(paths[n, "key"], paper=options.paper)
    print(f"Variant {n}: E = {E.item():g}, in {paths[n, 'sheet']} and {paths[n, 'key']}")
