"""Turning labels, which may be any text, into names that are safe and distinct in Python."""

import keyword
import re
import unicodedata
from collections.abc import Iterable


def identifier(label: str) -> str:
    r"""The nearest ASCII identifier to a label.

    >>> [identifier(label) for label in ("w1", r"\theta", "ε", "x[1:3]", "lambda")]
    ['w1', 'theta', 'epsilon', 'x_1_3', 'lambda_']
    """
    if not (label.isascii() and label.isidentifier()) or label.startswith("__"):
        spelt = "".join(map(_spell, unicodedata.normalize("NFKD", label)))
        label = re.sub(r"[^A-Za-z0-9]+", "_", spelt).strip("_")[:40]
    if not label or label[0].isdigit():
        return f"v{label}"
    return f"{label}_" if keyword.iskeyword(label) else label


def _spell(character: str) -> str:
    words = unicodedata.name(character, "").replace("LAMDA", "LAMBDA").split()
    if words[:1] == ["GREEK"]:
        return words[-1].title() if "CAPITAL" in words else words[-1].lower()
    return {"\N{COMBINING CIRCUMFLEX ACCENT}": "_hat", "'": "_prime"}.get(character, character)


class Identifiers:
    """Hands out each name once. Labels in `reserved` are kept for those who ask for just that."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self.reserved = set(reserved)
        self.taken = {"np"}
        self.counts: dict[str, int] = {}

    def of_label(self, label: str) -> str:
        """The label itself if it can be; otherwise something like it."""
        if identifier(label) == label and label not in self.taken:
            self.taken.add(label)
            return label
        return self.like(label)

    def like(self, hint: str) -> str:
        """The hint, or hint_2, hint_3 and so on."""
        name = identifier(hint)
        if name in self.taken or name in self.reserved:
            self.counts.setdefault(f"{name}_", 1)
            return self.numbered(f"{name}_")
        self.taken.add(name)
        return name

    def numbered(self, stem: str) -> str:
        """The next free one of stem1, stem2 and so on."""
        while True:
            self.counts[stem] = self.counts.get(stem, 0) + 1
            name = f"{stem}{self.counts[stem]}"
            if name not in self.taken and name not in self.reserved:
                self.taken.add(name)
                return name
