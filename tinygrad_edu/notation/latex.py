"""Names in LaTeX. Only mathematics and escaped text come out, so a label cannot run a macro."""

import re

GREEK = (
    "alpha|beta|gamma|delta|epsilon|varepsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi|rho|"
    "sigma|tau|phi|varphi|chi|psi|omega|Gamma|Delta|Theta|Lambda|Xi|Pi|Sigma|Phi|Psi|Omega|ell"
)
SHORT_FOR = {"lam": "lambda", "eps": "epsilon"}
ESCAPES = {"\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim ", " ": r"\ ", "<": "{<}", ">": "{>}"}
ESCAPES |= {c: "\\" + c for c in "{}_$%#&"}

_LETTER = rf"(?:[A-Za-z]|\\(?:{GREEK})(?![A-Za-z]))"
_SCRIPT = rf"(?:[0-9]|{_LETTER}|\{{(?:{_LETTER}|[0-9()\[\],+\- ]|\\(?:top|prime)\b)+\}})"
_BASE = rf"(?:{_LETTER}|\\(?:hat|bar|tilde|vec|mathbf|mathcal)(?:\{{{_LETTER}\}}| {_LETTER}))"
TYPED = re.compile(rf"{_BASE}(?:_{_SCRIPT}(?:\^{_SCRIPT})?|\^{_SCRIPT}(?:_{_SCRIPT})?|'+)?")


def is_typeset(label: str) -> bool:
    """Whether a label is one symbol typed in LaTeX, such as W^{[1]}, and safe to use as it is."""
    return not label.isidentifier() and bool(TYPED.fullmatch(label))


def escape(text: str) -> str:
    return rf"\mathrm{{{''.join(ESCAPES.get(c, c) for c in text)}}}"


def symbol(name: str) -> str:
    r"""An identifier as a mathematician would set it.

    >>> print(symbol("theta_1"), symbol("y_hat"), symbol("loss"))
    \theta_{1} \hat{y} \mathrm{loss}
    """
    found = re.fullmatch(r"([A-Za-z]+)(_?hat|_bar|_tilde)?_?([A-Za-z0-9_]*)", name)
    if found is None:
        return escape(name)
    stem, accent, below = found.groups()
    if len(stem) == 4 and stem.endswith("hat") and stem[0] in "xyzXYZ":
        stem, accent = stem[0], "hat"
    if len(stem) > 1 and len(below) > 3 and not re.fullmatch(GREEK, stem):  # two words
        return escape(name)
    stem = SHORT_FOR.get(stem, stem)
    text = "\\" + stem if re.fullmatch(GREEK, stem) else stem if len(stem) == 1 else escape(stem)
    text = rf"\{accent.strip('_')}{{{text}}}" if accent else text
    return f"{text}_{{{below if below.isdigit() else symbol(below)}}}" if below else text
