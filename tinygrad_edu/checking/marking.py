"""`check`: claimed derivatives, held to the true ones in many trials."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import Value, complaints, leaving, origins, recording, setting
from ..exercises import Assume, Exercise
from ..notation import summary
from .answers import Claim, Unanswered, claims_in
from .diagnosis import diagnose
from .doubts import Doubts, conditions
from .report import Finding, Report, Verdict, entry_of, listing
from .shrinking import shrunk
from .trials import FromExercise, FromGraph, Question, Source, Trial, label_of

Claims = Mapping[Any, Any]
ENOUGH = 15  # a claim passes on no fewer points
UNANSWERED = "not answered"


def check(
    E: Value | Exercise,
    claims: Claims,
    order: int = 1,
    upstream: str | None = None,
    assume: Assume = None,
) -> Report:
    """Mark formulas for the derivatives of E, which is a Value or an exercise.

    A key is a Value or its label. A claim is text in E's labels, a Formula, or a function whose
    parameters are labels; `dz` stands for the true gradient of z. A tuple of keys takes one claim
    that gives several gradients. Each is tried at many points, and at other sizes.

    If E is an array, the claim is its Jacobian; or with `upstream="dout"`, its backward pass from
    an incoming gradient of that name. `order=2` asks for the Hessian. `assume` gives facts for a
    graph, as in {"A": "symmetric"}.

    >>> from tinygrad_edu import Value
    >>> w, x = Value(0.5, label="w"), Value(1.0, label="x")
    >>> E = (w * x) ** 2 / 2
    >>> check(E, {w: "w*x^2"}).verdict
    'pass'
    >>> print(check(E, {w: lambda w, x: w * x}))
    check: fail
      dE/dw: wrong: a factor is missing: x
        at w = 1, x = 2
        the claim gives 2, but the gradient is 4
        It does agree at today's numbers.
    """
    with trying(E, order, upstream, assume) as source:
        if not isinstance(claims, Mapping) or not claims:
            raise TypeError('check takes a dict of claims: check(E, {"w": "x*(y - t)"})')
        bound = [claim for item in claims.items() for claim in claims_in(source, *item)]
        place = {x: i for i, x in enumerate(source.example.nodes)}
        bound.sort(key=lambda claim: -place.get(_node(claim), 0))  # as a backward pass goes
        bound, notes = in_their_convention(bound)
        findings = [judge(claim) for claim in bound]
        wrong = [x.name for x in findings if x.verdict == "fail" and x.lines != [UNANSWERED]]
        if wrong and len(findings) > 1:
            notes.insert(0, f"Going backward, the first wrong step is {wrong[0]}.")
        return Report("check", findings, notes + conditions(source))


def _node(claim: Claim) -> Any:
    return claim.source.example.named.get(claim.key)


@contextmanager
def trying(
    E: Value | Exercise, order: int, upstream: str | None, assume: Assume
) -> Iterator[Source]:
    """A source of trials, and quiet while they run: many points will be outside the domain."""
    leaving(None, "check", "call it outside")
    if not isinstance(order, int | np.integer) or not 1 <= order <= 4:
        raise ValueError(
            f"order is 1 for a gradient, 2 for a Hessian, and at most 4, not {order!r}"
        )
    if upstream is not None and not (isinstance(upstream, str) and upstream.isidentifier()):
        raise TypeError('upstream is a name for the incoming gradient, as in upstream="dout"')
    if isinstance(E, Exercise) and assume:
        raise TypeError('an exercise declares its facts: write them there, as in A="d,d spd"')
    question, decisions = Question(order, upstream), [*origins.decisions]
    try:
        with (
            setting(complaints, []),
            setting(recording, True),
            np.errstate(all="ignore"),
            warnings.catch_warnings(action="ignore"),
        ):
            is_exercise = isinstance(E, Exercise)
            source = FromExercise(E, question) if is_exercise else FromGraph(E, assume, question)  # type: ignore[arg-type]
            if upstream in source.labels:
                raise ValueError(f"{upstream} is a label already: give upstream another name")
            yield source
    finally:  # the `if`s of our runs must not push out those of the user's own graphs
        origins.decisions.clear()
        origins.decisions.extend(decisions)


def in_their_convention(claims: list[Claim]) -> tuple[list[Claim], list[str]]:
    """Some courses write dZ = A - Y, for each case's own loss, and dW = dZ @ X.T/m.

    That is right as a set, though each line alone is wrong by a factor of m. So it is accepted
    only where a set of claims both states such a gradient and averages it.
    """
    averaging = [x for x in claims if x.answer.gradients and not getattr(_node(x), "op", True)]
    if not averaging or len(claims) < 2 or not claims[0].source.example.is_gradient:
        return claims, []
    source = claims[0].source
    trials = source.generic(source.size_sets[0])[:3] or [source.example]

    def right(claims: list[Claim]) -> list[Claim]:
        found = []
        for claim in claims:
            with suppress(Exception):  # it will raise again when it is judged
                found += [claim] * (not any(claim.is_wrong(trial) for trial in trials))
        return found

    plainly = right(claims)
    for size in source.size_sets[0] if len(plainly) < len(claims) else ():
        others = [replace(x, per_case=size) for x in claims]
        gained = {x.key for x in right(others)} - {x.key for x in plainly}
        ends = gained & {x.key for x in averaging}
        if ends and gained - ends and len(right(others)) > len(plainly):
            return others, [
                f"These follow a convention: the gradient of a result is that of each case's own "
                f"loss, and the {size} cases are averaged at the end."
            ]
    return claims, []


def judge(claim: Claim, brief: bool = False) -> Finding:
    """The verdict on one claim. If `brief`, a mistake that has a name gets no counterexample."""
    doubts = Doubts(claim)
    try:
        claim, trial, agreed = doubts.search()
    except Unanswered:
        return Finding(claim.title, "fail", [UNANSWERED])
    if trial is not None:
        excuse = doubts.excuse()
        mistake, *asides = [""] if excuse else diagnose(claim, trial)
        first = f"inconclusive: {excuse}" if excuse else "wrong" + f": {mistake}" * bool(mistake)
        verdict: Verdict = "inconclusive" if excuse else "fail"
        finding = Finding(claim.title, verdict, [first, *asides], mistake=mistake)
        if brief and (mistake or excuse):
            return finding
        finding = _with_counterexample(finding, claim, shrunk(claim, trial))
        return replace(finding, lines=finding.lines + doubts.remarks())
    doubt, limits = doubts.reservations()
    trials = [] if claim.source.is_graph else claim.source.trials()
    if lacking := {x: None for trial in trials for x in claim.lacks(trial)}:
        doubt = f"{listing(lacking)} is not computed on every branch or at every size: do without"
    if not doubt and agreed < min(ENOUGH, claim.source.wanted // 2):
        E = claim.source.name
        doubt = (
            f"only {agreed} of the points tried were inside {E}'s domain and clear of kinks and "
            f'round-off. Build {E} well inside its domain, or declare facts such as "positive"'
        )
    if doubt:
        return Finding(claim.title, "inconclusive", [f"inconclusive: {doubt}"])
    return Finding(claim.title, "pass", [f"right at all {agreed} points tried", *limits])


def _with_counterexample(finding: Finding, claim: Claim, trial: Trial) -> Finding:
    shown, said = _shown(claim, trial), claim.say(trial)
    truth = claim.truth(trial, said)
    lines = finding.lines + _wrapped(
        [f"{name} = {summary(x, digits=6, most=16)}" for name, x in shown.items()]
    )
    finding = replace(finding, lines=lines, counterexample=shown)
    what = "the gradient" if trial.is_gradient else "the derivative"
    gap, tolerance = claim.compare(trial)
    if isinstance(said, BaseException):
        lines.append(f"the claim raises {type(said).__name__}: {str(said).strip()}")
    elif gap is None:
        lines.append(f"the claim has shape {said.shape}, but {what} {truth.shape}")
        if trial.has_rows:
            lines.append(
                f"{claim.source.name} is an array, so this asks for its Jacobian. Take its .sum(), "
                'or for a backward pass give upstream="dout".'
            )
    else:
        entry = entry_of((abs(gap) - tolerance).argmax(), truth.shape)
        a, b = float(np.broadcast_to(said, truth.shape)[entry]) + 0, float(truth[entry]) + 0
        place = f"in entry {list(entry)} " if entry else ""
        lines.append(f"{place}the claim gives {a:.7g}, but {what} is {b:.7g}")
        return replace(finding, entry=entry, claimed=a, expected=b)
    return finding


def _shown(claim: Claim, trial: Trial) -> dict[str, Any]:
    """An exercise's sizes, the numbers that were drawn, then others that the claim was given."""
    names = {key: label_of(key) for key in trial.point.numbers}
    names |= {key: name for name, key in claim.answer.values.items()}
    shown: dict[str, Any] = {} if claim.source.is_graph else dict(trial.point.sizes)
    uses: Counter[str] = Counter()
    for key in sorted(names, key=lambda key: names[key] == "unlabelled"):
        uses[name := names[key]] += 1
        shown[name if uses[name] == 1 else f"{name} #{uses[name]}"] = trial.value(key)
    if upstream := claim.source.question.upstream:
        shown[upstream] = trial.seed
    shown |= {name: claim.given(trial)[name] for name in claim.answer.gradients}
    return {name: x.copy() if isinstance(x, np.ndarray) else x for name, x in shown.items()}


def _wrapped(items: list[str]) -> list[str]:
    """The counterexample in lines of a readable length, never breaking one array."""
    if len(items) > 30:
        items = [*items[:30], f"and {len(items) - 30} more, in .counterexample"]
    lines = [f"at {items[0]}"]
    for item in items[1:]:
        if len(lines[-1]) + len(item) < 80:
            lines[-1] += f", {item}"
        else:
            lines[-1:] = [f"{lines[-1]},", f"   {item}"]
    return lines
