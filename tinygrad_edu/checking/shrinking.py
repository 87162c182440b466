"""Making a counterexample small enough to check by hand: first its sizes, then its numbers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..ops import Array
from .answers import Claim
from .trials import LARGE, Point, Trial, fitted

MOST_INPUTS = 16  # whose numbers are simplified one by one


def _is_smooth(claim: Claim, trial: Trial) -> bool:
    """On a tie or a kink the true gradient is only a convention, which would prove nothing."""
    truth = claim.truth(trial)
    near = (claim.truth(x) for x in claim.source.nearby(trial) if x)
    return all(x.shape == truth.shape and np.allclose(x, truth, 0.01, 1e-3) for x in near)


def shrunk(claim: Claim, trial: Trial) -> Trial:
    source, had_numbers = claim.source, claim.compare(trial)[0] is not None

    def first(points: Iterator[Point]) -> Trial | None:
        """The first at which the claim is still wrong, and in the same way."""
        for point in points:
            inputs = source.inputs.items()
            if not all(x.is_free or x.allows(point.numbers[key], point.sizes) for key, x in inputs):
                continue
            found = source.run(point)
            if (
                found
                and claim.is_wrong(found)
                and _is_smooth(claim, found)
                and (claim.compare(found)[0] is not None) == had_numbers
            ):
                return found
        return None

    def at(sizes: dict[str, int]) -> Iterator[Point]:
        """The same numbers cut down from either end, then fresh ones."""
        shapes = {key: x.declared.shape(sizes) for key, x in source.inputs.items()}
        for turn in (np.asarray, np.flip):
            cut = {key: fitted(turn(x), shapes[key]) for key, x in trial.point.numbers.items()}
            yield Point(sizes, cut, trial.point.seed)
        drawn = (
            source.draw(sizes, i, style) for i, style in enumerate(["plain", "any", "alike"] * 2)
        )
        yield from (x.point for x in drawn if x)

    if trial.work > LARGE or source.inputs.keys() != trial.point.numbers.keys():
        return trial
    for name in source.smaller(trial.point.sizes) * 2:  # one size may have to shrink before another
        for n in range(1, min(trial.point.sizes[name], 5)):
            if smaller := first(at({**trial.point.sizes, name: n})):
                trial = smaller
                break
    trial = first(iter([replace(trial.point, seed=0)])) or trial
    for key in [*source.inputs][:MOST_INPUTS] * 2:
        x = trial.point.numbers[key]
        plain: list[Array] = [np.full(np.shape(x), n) for n in (1, 2, 0, -1)]
        plain += [np.resize([1, 2, -1, 3], np.shape(x))]
        plain += [np.round(1.0 * x, digits) for digits in (0, 1, 2)]
        plain = [y.astype(x.dtype) for y in plain]
        plain = plain[: next((i for i, y in enumerate(plain) if np.array_equal(x, y)), None)]
        trial = first(trial.point.moved({key: y}) for y in plain) or trial
    return trial
