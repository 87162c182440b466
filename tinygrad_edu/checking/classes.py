"""`mark`: one question set to a class. No answer can spoil another's row."""

import math
from collections.abc import Hashable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import reduce
from numbers import Real
from typing import Any

from tqdm import tqdm

from ..engine import Value
from ..exercises import Assume, Exercise
from ..notation import Table
from .answers import Claim, Elsewhere, Refused, Stopped, claims_in, question_of
from .marking import UNANSWERED, Claims, in_their_convention, judge, trying
from .report import SEVERITY
from .trials import Key, Source, label_of

Outcome = tuple[str, str]  # a verdict and its reason
COLUMNS = "student", "question", "verdict", "reason"


@dataclass(repr=False)
class Marks(Table):
    """`rows` has a dict for each student and question, with its `verdict` and `reason`."""

    rows: list[dict[str, Any]]
    _has_header = True

    def _rows(self) -> list[list[str]]:
        return [
            [*COLUMNS],
            *([" ".join(str(row[x]).split()) for x in COLUMNS] for row in self.rows),
        ]

    def _notes(self) -> list[str]:
        verdicts = [row["verdict"] for row in self.rows]
        return [", ".join(f"{verdicts.count(x)} {x}" for x in SEVERITY)]


def mark(
    E: Value | Exercise,
    answers: Mapping[Any, Claims],
    seconds: float = 5,
    *,
    order: int = 1,
    upstream: str | None = None,
    assume: Assume = None,
    questions: Iterable[Value | str] | None = None,
) -> Marks:
    """Mark each student's claims as `check` would, with a verdict and a reason for every answer.

    The questions are all that anybody answered, unless you list them. An answer that is missing,
    cannot be read or raises an error fails. So does one that takes more than `seconds` over all
    its calls. A function runs in another process, which is no sandbox: it can do whatever you can.

    >>> w = Value(3.0, label="w")
    >>> mark(w**2, {"s1": {"w": "2*w"}, "s2": {"w": "w"}, "s3": {}})
    student  question  verdict  reason
    s1       w         pass     right at all 81 points tried
    s2       w         fail     it is 2 times too small
    s3       w         fail     not answered
    1 pass, 0 inconclusive, 2 fail
    """
    if not isinstance(answers, Mapping) or not any(
        isinstance(x, Mapping) for x in [*answers.values()] or [{}]
    ):
        raise TypeError(
            'mark takes a dict of each student\'s claims: mark(E, {"s01": {"w": "..."}}). For a '
            'data frame with a row for each student, pass frame.to_dict("index")'
        )
    if not isinstance(seconds, Real) or not 0 < seconds < 1e6:
        raise ValueError(f"seconds is a time limit above 0, such as 5, not {seconds!r}")
    sheets = {name: x if isinstance(x, Mapping) else {} for name, x in answers.items()}
    with trying(E, order, upstream, assume) as source, closing(Elsewhere(seconds)) as elsewhere:
        marker = _Marker(source, elsewhere)
        if questions is None:
            asked = [x for sheet in sheets.values() for key in sheet for x in marker.keys(key)]
        else:
            listed = [questions] if isinstance(questions, str | Value) else questions
            asked = [question_of(source, key) for key in listed]
        rows = []
        for student, sheet in tqdm(
            sheets.items(), unit="student", delay=2, mininterval=1, leave=False
        ):
            found = dict.fromkeys(asked, ("fail", UNANSWERED)) | marker.outcomes(sheet)
            for key, outcome in found.items():
                rows.append(dict(zip(COLUMNS, (student, label_of(key), *outcome))))
    return Marks(rows)


class _Marker:
    """Marks one student after another. Text that it has seen before is not marked again."""

    def __init__(self, source: Source, elsewhere: Elsewhere) -> None:
        self.source, self.elsewhere = source, elsewhere
        self.seen: dict[Hashable, Outcome] = {}

    def keys(self, key: object, strays: bool = False) -> list[Key]:
        """The questions that a key names. With `strays`, names that are no question are kept."""
        found = []
        for part in key if isinstance(key, tuple) else [key]:
            try:
                found.append(question_of(self.source, part))
            except (TypeError, ValueError):
                found += [str(getattr(part, "label", part))] * strays
        return found

    def outcomes(self, sheet: Claims) -> dict[Key, Outcome]:
        found: dict[Key, Outcome] = {}
        claims: list[Claim] = []
        for key, given in sheet.items():
            if isinstance(given, Real):  # as a spreadsheet holds it
                given = "" if math.isnan(given) else str(given)
            try:
                given = "" if given is None or str(given) == "<NA>" else given
                claims += [*claims_in(self.source, key, given, self.elsewhere.stand_in)]
            except Exception as error:
                found |= dict.fromkeys(self.keys(key, strays=True), ("fail", str(error)))
        claims, notes = in_their_convention(claims)
        return found | {claim.key: self._outcome(claim, notes) for claim in claims}

    def _outcome(self, claim: Claim, notes: list[str]) -> Outcome:
        given = claim.answer.given
        name = (claim.key, claim.part, claim.per_case, given) if isinstance(given, str) else claim
        if name not in self.seen:
            try:
                finding = judge(claim, brief=True)
                first = finding.lines[0].removeprefix("wrong: ").removeprefix("inconclusive: ")
                self.seen[name] = (
                    finding.verdict,
                    reduce(_joined, [*finding.lines[1:], *notes], first),
                )
            except (Refused, Stopped) as error:
                self.seen[name] = "fail", str(error)
            except Exception as error:
                self.seen[name] = "fail", f"it raises {type(error).__name__}: {error}"
        return self.seen[name]


def _joined(text: str, line: str) -> str:
    mark = "" if text.endswith((",", ".", "?")) else "." if line[0].isupper() else ";"
    return f"{text}{mark} {line.strip()}"
