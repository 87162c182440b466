"""`gradcheck`: a gradient, held to centred differences."""

import operator
from dataclasses import dataclass, replace

import numpy as np

from ...engine import Value, complaints, leaving, recording, setting
from ...ops import Array, Function
from ..report import SEVERITY, Finding, Report, Verdict, entry_of, factor_in_words, listing
from .differences import SHARP, Estimate, estimate, has_kink, refutation, steps_for
from .subject import ONE_AT_A_TIME, Subject, bind, uneven

MOST_ENTRIES = 64  # a larger input is checked along random directions
EPS = np.finfo(float).eps

KINK = "a kink or a jump within the step"
NOT_FINITE = "f changes shape or is not finite within the step"
ROUND_OFF = "the slope is lost in f's round-off"


def gradcheck(
    f: Function,
    *inputs: object,
    grad: Function | None = None,
    order: int = 1,
) -> Report:
    """Compare the gradient of `f(*inputs)` with centred differences, in float64.

    Inputs are numbers, arrays, Values or models, nested as you like. If f takes no arguments it
    is called with none, and the Values are moved under it. They are left as they were found.

    `grad(*inputs)` is a hand-written gradient, to check in place of the engine's. If f returns
    several numbers it is a backward function, `grad(g, *inputs)`. With `order=2` second
    derivatives are checked too.

    >>> import numpy as np
    >>> gradcheck(np.tanh, [0.5, -2.0], order=2).verdict
    'pass'
    >>> print(gradcheck(lambda x: x**3, 2.0, grad=lambda x: 3 * x))
    gradcheck: fail
      x: fail: grad gives 6, differences give 12 (relative error 0.5)
    """
    leaving(None, "gradcheck", "call it outside")
    if operator.index(order) < 1 or (grad is not None and order > 1):
        raise ValueError(
            "order is 1 or more, and 1 with grad=. To check a hand-written second derivative, "
            "pass the first as f"
        )
    if grad is not None and not callable(grad):
        raise TypeError("grad is a function of the inputs, not its result: grad=lambda x: ...")
    leaves, run = bind(f, inputs, plain=grad is not None)
    rng, findings, notes = np.random.default_rng(0), [], []
    warnings: list[str] = []  # the engine's, about NaNs: they go in the report
    with (
        leaves.borrowed(),
        setting(recording, True),
        setting(complaints, warnings),
        np.errstate(all="ignore"),
    ):
        for level in range(1, order + 1):
            subject = Subject(run, leaves, rng)
            found = _examine(subject, grad, rng, may_be_constant=level > 1)
            findings += [
                replace(x, name=f"{x.name}, order {level}") if level > 1 else x for x in found
            ]
            if subject.row.size > 1 and any(x.claimed is not None for x in found):
                notes = ["Slopes are those of a randomly weighted sum of the outputs."]
            if order == 1 and grad is None and subject.returns_gradients():
                notes.append(
                    f"If f returns (loss, gradients), those gradients are not checked: "
                    f"{ONE_AT_A_TIME}."
                )
            if any(x.verdict != "pass" for x in found):
                notes += [text[0].upper() + text[1:] + "." for text in warnings[:1]]
                break
            subject.changes()  # back to the point
            run = subject.gradient
    return Report("gradcheck", findings, notes)


def _examine(
    subject: Subject, grad: Function | None, rng: np.random.Generator, may_be_constant: bool
) -> list[Finding]:
    names = subject.inputs.names

    def undecided(reason: str) -> list[Finding]:
        return [Finding("f", "inconclusive", [f"inconclusive: {reason}"])]

    claims = subject.reverse_mode() if grad is None else subject.by_hand(grad)
    if not np.isfinite(subject.numbers).all():
        return undecided("its value is not finite here. Choose a point inside its domain")
    random = "it is not deterministic. Seed its random numbers inside it, or draw them outside"
    if not _repeats(subject):
        return undecided(random)
    unused = {x for x in names if not may_be_constant and subject.ignores(x)}
    if len(unused) == len(names):
        return undecided(
            f"it does not change with {listing(names.values())}. Compute it from its parameters, "
            "and not from variables outside"
        )
    steepest = max(abs(g[np.isfinite(g)]).max(initial=0) for g in map(np.asarray, claims))
    source = "backward" if grad is None else "grad"
    findings = [
        Probe(subject, leaf, claimed, steepest, leaf in unused).finding(names[leaf], source, rng)
        for leaf, claimed in zip(names, claims)
        if leaf.size
    ]
    return findings if _repeats(subject) else undecided(random)


def _repeats(subject: Subject) -> bool:
    change = subject.changes()
    return not change.any() or abs(change * subject.weights).sum() <= subject.round_off(change != 0)


@dataclass
class Result:
    """The verdict on the slope along one direction."""

    verdict: Verdict
    claimed: float
    best: Estimate
    reason: str = ""
    position: int | None = None  # the entry, if the direction is a single one

    def badness(self) -> tuple[int, bool, float]:
        gap = abs(self.claimed - self.best.slope)
        return SEVERITY[self.verdict], self.position is not None, gap


class Probe:
    """The check of one input."""

    def __init__(
        self, subject: Subject, leaf: Value, claimed: Array, steepest: float, unused: bool
    ) -> None:
        self.subject, self.leaf, self.steepest, self.unused = subject, leaf, steepest, unused
        self.shape, self.claimed = np.shape(claimed), np.ravel(claimed)
        self.x = np.ravel(subject.point[leaf])
        # A step is scaled to its entry, but an entry near zero goes by its neighbours.
        self.scales = np.maximum(abs(self.x), min(abs(self.x).mean(), 1) or 1)

    def finding(self, name: str, source: str, rng: np.random.Generator) -> Finding:
        shape = self.leaf.shape
        if self.shape != shape:
            mistake = f"its gradient has shape {self.shape}, but must have the input's, {shape}"
            return Finding(name, "fail", [f"fail: {mistake}"], mistake=mistake)
        if bad := np.flatnonzero(~np.isfinite(self.claimed) | ~np.isfinite(self.x)).tolist():
            text = f"inconclusive: it or its gradient is not finite{self._at(bad)}"
            return Finding(name, "inconclusive", [text], entry_of(bad[0], shape))

        if self.x.size <= MOST_ENTRIES:
            results = [self.entry(i) for i in range(self.x.size)]
        else:
            results = self.directions(rng)
        worst = max(results, key=Result.badness)
        if worst.verdict == "fail" and source == "backward" and (deaf := self.subject.deaf_rule()):
            # Its numbers depend on our weights, so they are not ones that `backward` would give.
            return Finding(name, "fail", [f"fail: {deaf}"], mistake=deaf)
        # Undo a lone output's weight, so that the numbers shown are f's own slopes.
        weight = float(self.subject.weights[0]) if self.subject.row.size == 1 else 1
        claimed, expected = worst.claimed / weight + 0, worst.best.slope / weight + 0
        relative = abs(claimed - expected) / (max(abs(claimed), abs(expected)) or 1)
        place = (
            " along a random direction" if worst.position is None else self._at([worst.position])
        )
        lines = [
            f"{worst.verdict}{place}: {source} gives {claimed:.7g}, differences give "
            f"{expected:.7g} (relative error {relative:.1g})"
        ]
        for reason in dict.fromkeys(r.reason for r in results if r.reason):
            entries = [r.position for r in results if r.reason == reason and r.position is not None]
            line = reason + self._at(entries)
            if reason == KINK and (corners := self.subject.corners()):
                line += f"; f uses {listing(corners)}"
            lines.append(line)
        if self.unused:
            lines.append(f"f does not change with {name}. Does it use an outer variable instead?")
        mistake = self._mistake(results, source) if worst.verdict == "fail" else ""
        lines += [mistake] if mistake else []
        entry = None if worst.position is None else entry_of(worst.position, shape)
        return Finding(name, worst.verdict, lines, entry, claimed, expected, mistake)

    def _at(self, positions: list[int]) -> str:
        if not positions or not self.leaf.ndim:
            return ""
        return " at " + listing(
            list(entry_of(i, self.leaf.shape)) for i in dict.fromkeys(positions)
        )

    def _mistake(self, results: list[Result], source: str) -> str:
        if source == "backward" and self.leaf not in self.subject.order:
            return "no gradient reaches it: .data, .item(), .detach() or no_grad() cuts the graph"
        clear = [r for r in results if abs(r.best.slope) * 1e-6 > r.best.error]
        ratios = [r.claimed / r.best.slope for r in clear]
        if len(ratios) < 2 or not ratios[0]:  # one number is some multiple of any other
            return ""
        fits = all(r.best.allows(r.claimed / ratios[0], 1e-6 * abs(r.best.slope)) for r in results)
        varied = np.ptp([r.best.slope for r in clear]) > 1e-3 * abs(clear[0].best.slope)
        words = factor_in_words(ratios[0]) if fits and varied else ""
        return words and f"at every entry checked, {words}"

    def entry(self, i: int) -> Result:
        direction = np.zeros(self.x.size)
        direction[i] = 1
        result = self.judge(direction, steps_for(self.scales[i]))
        if result.reason == NOT_FINITE and self.x[i]:  # log at 1e-9: stay on this side of zero
            result = self.judge(direction, steps_for(abs(self.x[i])))
        return replace(result, position=i)

    def directions(self, rng: np.random.Generator) -> list[Result]:
        """A wrong entry spoils the slope along almost any direction, so a few are enough."""
        results = [self.entry(int(abs(self.claimed).argmax()))]
        scale = self.scales.mean()
        for _ in range(3):
            direction = uneven(rng, self.x.shape) * self.scales / scale
            result = self.judge(direction, steps_for(scale))
            if result.reason == NOT_FINITE:
                direction *= np.where(self.x, abs(self.x) / self.scales, 1)
                result = self.judge(direction, steps_for(scale))
            if result.verdict != "pass":
                culprit = self.entry(self.locate(direction, result))
                return [*results, result if culprit.verdict == "pass" else culprit]
            results.append(result)
        return results

    def locate(self, direction: Array, result: Result) -> int:
        """Halve the direction again and again, keeping the half that holds more of the trouble."""

        def trouble(low: int, high: int) -> float:
            part = np.zeros_like(direction)
            part[low:high] = direction[low:high]
            found = self.measure(part, result.best.step)
            gap = found.slope - self.claimed @ part
            return float(gap if result.verdict == "fail" else found.roughness)

        low, high = 0, direction.size
        whole = trouble(low, high)
        while high - low > 1:
            middle = (low + high) // 2
            left = trouble(low, middle)
            right = whole - left
            if np.isnan(left) or abs(left) >= abs(right):
                high, whole = middle, left
            else:
                low, whole = middle, right
        return low

    def measure(self, direction: Array, step: float) -> Estimate:
        subject, direction = self.subject, direction.reshape(self.leaf.shape)
        found = estimate(lambda t: subject.changes(self.leaf, t * direction), subject.weights, step)
        moved_input = EPS * abs(self.x * self.claimed)[direction.ravel() != 0].sum()
        return found._replace(round_off=4 * (subject.last_digit(found.moved) + moved_input) / step)

    def judge(self, direction: Array, steps: list[float]) -> Result:
        claimed = float(self.claimed @ direction)
        size = float(abs(self.claimed).max())
        slack = (
            1e-5 * max(size, abs(claimed)) if self.subject.float32_gradient else 1e-8 * abs(claimed)
        )
        first = self.measure(direction, steps[0])
        if first.allows(claimed, slack) and first.error < SHARP / 100 * abs(claimed):
            return Result("pass", claimed, first)

        found = [first, *(self.measure(direction, step) for step in steps[1:])]
        found = [e for e in found if np.isfinite(e.error)]
        if len(found) < 2:
            return Result("inconclusive", claimed, first, NOT_FINITE)
        # Before doubting the gradient, allow for all the rounding inside f. If f did not move at
        # all, as log(1 + exp(-40)) does not, its change may have been lost against a hidden 1.
        moved = np.any([e.moved for e in found], axis=0)
        noise = (
            self.subject.round_off(moved) if moved.any() else self.subject.round_off(~moved) + EPS
        )
        found = [e._replace(round_off=e.round_off + 4 * noise / e.step) for e in found]
        best = min(found, key=lambda e: e.error)
        height = abs(self.subject.numbers[moved]).sum()
        if against := refutation(found, claimed, slack, height):
            # A kink can be too shallow to show in f, but the graph knows if it changed branches.
            # Along a random direction some ReLU always does, and the entry will be asked anyway.
            shift = (min(e.step for e in against) * direction).reshape(self.leaf.shape)
            if np.count_nonzero(direction) == 1 and self.subject.switches(self.leaf, shift):
                return Result("inconclusive", claimed, against[0], KINK)
            return Result("fail", claimed, against[0])
        if has_kink(found):
            return Result("inconclusive", claimed, best, KINK)
        for e in sorted(found, key=lambda e: e.error):
            if e.allows(claimed, slack) and e.error <= SHARP * max(size, abs(claimed)):
                return Result("pass", claimed, e)
        # A slope of zero has no size to be accurate against, so it goes by the other inputs'.
        zero = abs(claimed) * steps[1] <= 1e-3 * noise
        if zero and best.allows(0, 0) and best.error <= max(SHARP * self.steepest, 1e-9):
            return Result("pass", claimed, best)
        rough = best.roughness > best.round_off
        return Result("inconclusive", claimed, best, KINK if rough else ROUND_OFF)
