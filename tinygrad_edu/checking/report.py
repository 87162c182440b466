"""What the checkers hand back, and the words that they share."""

import html
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ..notation import ascii_only

Verdict = Literal["pass", "inconclusive", "fail"]
SEVERITY = {"pass": 0, "inconclusive": 1, "fail": 2}
MOST_SHOWN = 12


@dataclass(frozen=True)
class Finding:
    """The verdict on one input or one claim. `claimed` and `expected` are those of `entry`.

    >>> from tinygrad_edu import gradcheck
    >>> (finding,) = gradcheck(lambda x: x**2, 3.0, grad=lambda x: x).findings
    >>> finding.name, finding.verdict, finding.claimed, round(finding.expected, 6)
    ('x', 'fail', 3.0, 6.0)
    """

    name: str
    verdict: Verdict
    lines: list[str]
    entry: tuple[int, ...] | None = None
    claimed: float | None = None
    expected: float | None = None
    mistake: str = ""  # the mistake in words, if a known one fits
    counterexample: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Report:
    """A verdict with its reasons. True only on a pass.

    >>> from tinygrad_edu import gradcheck
    >>> report = gradcheck(abs, 0.0)
    >>> report.verdict, bool(report)
    ('inconclusive', False)
    """

    title: str
    findings: list[Finding]
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        """The worst of the findings: "pass", "inconclusive" or "fail"."""
        return max((finding.verdict for finding in self.findings), key=SEVERITY.__getitem__)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def _text(self) -> str:
        shown = self.findings
        if len(shown) > MOST_SHOWN:
            shown = sorted(shown, key=lambda finding: -SEVERITY[finding.verdict])[:MOST_SHOWN]
        lines = [f"{self.title}: {self.verdict}"]
        for finding in shown:
            first, *rest = finding.lines
            lines += [f"  {finding.name}: {first}", *(f"    {line}" for line in rest)]
        if hidden := len(self.findings) - len(shown):
            lines.append(f"  ... and {hidden} more, none worse, in .findings")
        return "\n".join(lines + [f"  {note}" for note in self.notes])

    def __repr__(self) -> str:
        return ascii_only(self._text())

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text())}</pre>"


def listing(items: Iterable[object], most: int = 8) -> str:
    words = [str(item) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if words[most:] else "")


def entry_of(position: int | np.integer, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The index of the entry at a position in the flattened array."""
    return tuple(map(int, np.unravel_index(position, shape)))


def factor_in_words(factor: float, lengths: Iterable[int] = (), E: str = "E") -> str:
    """How a claim is wrong if it is `factor` times the truth. E has sums of these `lengths`."""
    size, words = abs(factor), ["the sign is flipped"] if factor < 0 else []
    if abs(size - 1) > 1e-6:
        times = max(size, 1 / size)
        text = f"it is {times:.7g} times too {'large' if size > 1 else 'small'}"
        if any(abs(times - n) < 1e-6 * n for n in lengths):
            slip = f"a sum where {E} takes a mean" if size > 1 else f"a mean where {E} takes a sum"
            text += f" ({E} adds up {times:.0f} terms: {slip}?)"
        words.append(text)
    return ", and ".join(words)
