"""A guess at a mistake, and the test of it: a least-squares fit that leaves nothing over."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...ops import Array
from ..trials import REFUSALS, Trial

# For a trial: an array, then the parts that it should be made of.
Sides = Callable[[Trial], Sequence[Any]]


class Guess(NamedTuple):
    """If the mistake is this one, the first side is a sum of constant multiples of the others.

    With one part, `words` name the mistake. With two, the multiples are the mistake, and `words`
    name the second part: a term of the claim, or a path of the gradient. `rest` names the first.
    """

    words: str
    sides: Sides
    may_be_zero: bool = False  # p - t adds up to 0 in each row, and so does any sum too many
    kind: str = ""  # "term" or "path", if there are two parts
    rest: str = ""
    aside: str = ""


def fit(guess: Guess, trials: Sequence[Trial], typical: float) -> Array | None:
    """The multiples, if they are the same in every trial and there is evidence enough for them."""
    rows, telling = [], 0
    for trial in trials:
        try:
            whole, *parts = guess.sides(trial)
            shape = np.shape(parts[0])
            if isinstance(whole, BaseException) or np.shape(whole) not in (shape, ()):
                return None
            block = np.stack([np.broadcast_to(x, shape).ravel() for x in (whole, *parts)], 1) * 1.0
        except (*REFUSALS, TypeError, AttributeError):
            return None
        size = abs(block).max(initial=0)
        if not np.isfinite(size):
            return None
        if size <= 1e-9 * typical:
            continue
        telling += 1
        rows.append(block[:: len(block) // 500 + 1] / size)
        table = np.concatenate(rows)
        scales = abs(table[:, 1:]).max(0)
        scales[scales < 1e-11] = np.inf
        found, _, rank, _ = np.linalg.lstsq(table[:, 1:] / scales, table[:, 0], rcond=1e-7)
        found = np.where(abs(found) > 1e-10, found, 0) / scales
        if abs(block[:, 1:] @ found - block[:, 0]).max() > 1e-9 * size:
            return None
        if abs(table[:, 1:] @ found - table[:, 0]).max() > 1e-9:
            return None
    if not telling:
        return np.ones(1) if guess.may_be_zero else None
    enough = telling >= min(len(trials), len(parts) + 2) and len(table) > len(parts) + 1
    return found if enough and rank == len(parts) and found.any() else None
