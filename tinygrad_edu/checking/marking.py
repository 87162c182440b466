"""`check`: a formula for a gradient, held to the graph at many points."""

import inspect
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..engine import Node, Value, by_age, complaints, history, leaving, require_values, setting
from ..notation import summary
from .claims import Claim
from .mistakes import diagnose
from .names import node_for, not_in_graph
from .points import Points
from .replay import Graph, Point, Run
from .report import Finding, Report, entry_of, listing

ENOUGH = 15  # a claim passes on no fewer points


def check(E: Value, claims: Mapping[Any, Callable[..., Any]]) -> Report:
    """Mark formulas for the gradients of E. A formula's parameters are labels in E's graph.

    The graph is replayed on numbers that Hypothesis draws, so a formula that is right only at
    today's numbers fails. A key is a Value, leaf or intermediate, or its label. To use a Value
    whose label is shared, or is no Python name, make it a default: `lambda a=theta: 2 * a`.
    A parameter dz, d_z or delta_z is given the true gradient of z, so claims can be chained.

    >>> from tinygrad_edu import Value
    >>> w, x = Value(0.5, label="w"), Value(1.0, label="x")
    >>> E = (w * x) ** 2 / 2
    >>> check(E, {w: lambda w, x: w * x**2}).verdict
    'pass'
    >>> print(check(E, {w: lambda w, x: w * x}))
    check: fail
      dE/dw: wrong: a factor is missing: x
        at w = 1, x = 2
        the claim gives 2, but the gradient is 4
        It does agree at today's numbers.
    """
    leaving(None, "check", "call it outside")
    _require_claims(E, claims)
    graph = Graph(E, [name for f in claims.values() for name in inspect.signature(f).parameters])
    backward = [Claim(graph, key, formula) for key, formula in claims.items()]
    backward.sort(key=lambda claim: by_age(claim.node), reverse=True)
    with setting(complaints, []), np.errstate(all="ignore"):  # many points will be out of domain
        findings, notes = _mark(graph, backward)
    wrong = [finding.name for finding in findings if finding.verdict == "fail"]
    if wrong and len(findings) > 1:
        notes.insert(0, f"Going backward, the first wrong step is {wrong[0]}.")
    return Report("check", findings, notes)


def _require_claims(E: Value, claims: Mapping[Any, Any]) -> None:
    require_values(E)
    if not isinstance(claims, Mapping) or not claims:
        raise TypeError("check takes a dict of claims: check(E, {w: lambda x, t, y: ...})")
    for key, formula in claims.items():
        is_later = isinstance(key, Value) and key.differentiable and by_age(key) > by_age(E)
        if is_later and E in set(history(key)):
            loss, w = key.label or "E", E.label or "w"
            raise ValueError(
                f"{loss} is computed from {w}, so they are the wrong way round: write "
                f"check({loss}, {{{w}: ...}})"
            )
        if not callable(formula):
            raise TypeError(
                "a claim is a function of labels, not its numbers at one point: write it as "
                "{w: lambda x, t, y: ...}"
            )
    if E.size != 1:
        raise ValueError(
            f"{E.label or 'E'} must be one number, but has shape {E.shape}: take its .sum()"
        )


def _mark(graph: Graph, claims: list[Claim]) -> tuple[list[Finding], list[str]]:
    named = {x for claim in claims for x in claim.arguments.values()}
    points = Points(graph, named)
    if not points.may_be_related:
        return list(Marker(points, claims).findings().values()), points.notes()

    # Redrawing one plain array, but not another that was computed from it, changes the function.
    # So only a counterexample at today's arrays is certain.
    careful = Points(graph, named, keep_data=True)
    findings = Marker(careful, claims).findings()
    passed = [claim for claim in claims if findings[claim].verdict == "pass"]
    for claim, finding in Marker(points, passed).findings().items():
        reason = (
            "it holds for today's plain arrays, but not for others. If one was computed from "
            "another, wrap the first in Value(...), so that the graph sees it; if not, label each"
        )
        findings[claim] = _doubted(finding, reason) if finding.verdict == "fail" else finding
    return list(findings.values()), (points if len(passed) == len(claims) else careful).notes()


def _doubted(finding: Finding, reason: str) -> Finding:
    lines = [f"inconclusive: {reason}", *finding.lines[1:]]
    return replace(finding, verdict="inconclusive", lines=lines, mistake="")


class Marker:
    """One search for counterexamples to some claims."""

    def __init__(self, points: Points, claims: list[Claim]) -> None:
        self.points, self.graph, self.claims = points, points.graph, claims
        self.rng = np.random.default_rng(0)
        self.today = self.graph.run({})
        self.generic = self._generic_runs()
        self.agreed: set[tuple[Claim, bytes]] = set()
        for claim in claims:
            claim.calibrate(self.generic or [run for run in [self.today] if run])
            for run in self.generic[:1]:  # a NameError should come from here, and not the search
                claim.say(run)

    def _generic_runs(self) -> list[Run]:
        """The graph at a few points where nothing is special: no zeros, ties or saturation."""
        tame: list[Run] = []
        saturated: list[Run] = []
        for _ in range(60):
            point = self.points.decode(self.rng.bytes(self.points.length))
            if run := self.graph.run(self.points.nudged(point, self.rng, 0.05)):
                (saturated if run.saturated() else tame).append(run)
            if len(tame) == 10:
                break
        return tame if len(tame) > 3 else tame + saturated[:6]

    def findings(self) -> dict[Claim, Finding]:
        from .search import simplest  # Hypothesis is slow to import, and gradcheck does not need it

        found: dict[Claim, Finding] = {}
        standing = list(self.claims)
        while standing:
            spelling = simplest(self.points.length, partial(self._refuted, standing))
            # The draws may miss a mistake that shows only near today's numbers, so try those too.
            point = {} if spelling is None else self.points.decode(spelling)
            refuted = self._refuted(standing, spelling)
            found |= {claim: self._failure(claim, point) for claim in refuted}
            standing = [claim for claim in standing if claim not in refuted]
            if spelling is None:
                break
        return {claim: found.get(claim) or self._survival(claim) for claim in self.claims}

    def _refuted(self, claims: list[Claim], spelling: bytes | None) -> list[Claim]:
        point = {} if spelling is None else self.points.decode(spelling)
        if (run := self.graph.run(point)) is None:
            return []
        answers = {claim: claim.is_wrong(self.points, run) for claim in claims}
        for claim, wrong in answers.items():
            if wrong is False:
                self.agreed.add((claim, spelling or b""))
        return [claim for claim, wrong in answers.items() if wrong]

    def _title(self, claim: Claim) -> str:
        return f"d{self.graph.name}/d{claim.node.label or '(unlabelled)'}"

    def _survival(self, claim: Claim) -> Finding:
        count = sum(other is claim for other, _ in self.agreed)
        if count >= ENOUGH:
            return Finding(self._title(claim), "pass", [f"right at all {count} points tried"])
        E = self.graph.name
        text = (
            f"inconclusive: only {count} of the points tried were inside {E}'s domain and clear of "
            f"kinks and round-off. Build {E} at numbers well inside its domain"
        )
        return Finding(self._title(claim), "inconclusive", [text])

    def _failure(self, claim: Claim, point: Point) -> Finding:
        run: Any = self.graph.run(point)
        nearby = self.graph.run(self.points.nudged(point, self.rng, 1e-4))
        mistake = diagnose(claim, [*self.generic, nearby or run])
        said, truth = claim.say(run), run.grad(claim.node)
        shown = self._shown(claim, run)
        lines = [f"wrong: {mistake}" if mistake else "wrong"]
        lines += _wrapped(
            [f"{name} = {summary(x, digits=6, most=16)}" for name, x in shown.items()]
        )
        finding = Finding(self._title(claim), "fail", lines, mistake=mistake, counterexample=shown)
        if isinstance(said, Exception):
            lines.append(f"the claim raises {type(said).__name__}: {str(said).strip()}")
        elif said.shape not in (truth.shape, ()):
            lines.append(f"the claim has shape {said.shape}, but the gradient {truth.shape}")
        else:
            entry = entry_of((abs(claim.gap(run)) - claim.tolerance(truth)).argmax(), truth.shape)
            a, b = float(np.broadcast_to(said, truth.shape)[entry]) + 0, float(truth[entry]) + 0
            place = f"in entry {list(entry)} " if entry else ""
            lines.append(f"{place}the claim gives {a:.7g}, but the gradient is {b:.7g}")
            finding = replace(finding, entry=entry, claimed=a, expected=b)

        if not mistake and self.generic and all(claim.is_close(other) for other in self.generic):
            lines.append("It is close at ordinary points. Does it leave out an epsilon or a clip?")
        if self.today is None or claim.is_wrong(self.points, self.today) is not False:
            return finding
        lines.append("It does agree at today's numbers.")
        reason = self._excuse(claim)
        return _doubted(finding, reason) if reason else finding

    def _excuse(self, claim: Claim) -> str:
        """Why a claim that agrees today may be right, though it disagrees at other points."""
        redrawn = []
        for name, x in claim.captured().items():
            if (node := node_for(self.graph, x)) is None:
                return not_in_graph(self.graph, name, x)
            if node in self.points.drawn or node in self.points.derived or node in self.graph.calls:
                redrawn.append(name)
        if redrawn:
            return f"it reads {listing(redrawn)} from outside: make that a parameter"
        if any(map(self.points.may_follow_values, self.points.unlabelled)):
            return (
                "the graph holds a fixed mask or detached numbers, which may belong to today's "
                "point alone. Compute masks from Values, as z > 0, and not from .data"
            )
        return ""

    def _shown(self, claim: Claim, run: Run) -> dict[str, Any]:
        """The numbers that were drawn, then the others that the claim was given."""
        names: dict[Node, str] = {x: x.label or "unlabelled" for x in self.points.drawn}
        names |= {x: name for name, x in claim.arguments.items()}
        shown: dict[str, Any] = {}
        uses: Counter[str] = Counter()
        for x in sorted(names, key=lambda x: names[x] == "unlabelled"):
            uses[name := names[x]] += 1
            shown[name if uses[name] == 1 else f"{name} #{uses[name]}"] = run.value(x).copy()
        return shown | {name: run.grad(x).copy() for name, x in claim.gradients.items()}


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
