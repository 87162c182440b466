"""Turn exercises.py into homework, a handout, worksheets with keys, and marks."""

import argparse
import csv
import inspect
import re
import sys
from pathlib import Path
from shutil import move
from tempfile import TemporaryDirectory
from textwrap import fill

import exercises
import numpy as np

import tinygrad_edu as tg

MADE_UP = Path(__file__).with_name("made_up_answers.csv")
COURSE = {name: x for name, x in vars(exercises).items() if isinstance(x, tg.Exercise)}
DOCUMENT = r"""\documentclass[%spaper]{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath, amssymb, graphicx}
%% Displayed formulas, which shrink if they would not fit on a page.
\newcommand{\fitted}[1]{\[\sbox0{$\displaystyle #1$}
  \ifdim\wd0>\linewidth \sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi
  \ifdim\dimexpr\ht0+\dp0>0.9\textheight \sbox0{\resizebox*{!}{0.9\textheight}{\usebox0}}\fi
  \usebox0\]}
\setlength{\parindent}{0pt}
%s
\begin{document}
%s
\end{document}
"""
RULES = r"""{\LARGE Homework}\medskip

Type each answer as NumPy, in the function's own names and sizes: \verb|A.T @ (u*v)/n|, say.
You may write \verb|dz| for the gradient with respect to a later variable \verb|z|.\bigskip

"""
SPECIAL = str.maketrans(  # characters that LaTeX would not print as they are
    {x: "\\" + x for x in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "<": "$<$", ">": "$>$", "|": "$|$"}
)
GREEK = """αalpha βbeta γgamma δdelta εvarepsilon ηeta θtheta κkappa λlambda μmu νnu ξxi πpi ρrho
σsigma τtau φphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΣSigma ΦPhi ΩOmega"""


class Question:
    """An exercise, with what its docstring asks and the numbers for one worksheet."""

    def __init__(self, name, seed):
        self.name, self.exercise = name, COURSE[name]
        title, _, find = (self.exercise.function.__doc__ or name).partition("Find:")
        self.title = " ".join(title.split()).rstrip(".") or name
        smooth = [name for name, x in self.exercise.inputs.items() if not x.is_discrete]
        self.find = find.replace(",", " ").replace(".", " ").split() or smooth
        self.example = self.exercise.example(rng=seed)
        self.upstream = "dout" if self.example.shape else None
        if self.upstream:  # not all ones, which would hide what softmax and batch norm do
            dout = np.random.default_rng(seed).permutation([-3, -1, 2, 4, 5])
            self.example.backward(np.resize(dout, self.example.shape))

    def statement(self):
        """The function as it is written, since answers are typed in its names."""
        code = inspect.getsource(self.exercise.function)
        code = re.sub(
            r"""(?s)(?<=:\n) +r?("{3}|'{3}|"|').*?\1\n""", "", code, count=1
        )  # the docstring
        result, find = typed(self.example.label), ", ".join(map(typed, self.find))
        task = f"Find the gradient of the result, {result}, with respect to {find}."
        if self.upstream:
            task = f"A loss $L$ has gradient {typed('dout')} with respect to {result}. "
            task += f"Find its gradient with respect to {find}."
        return block(rf"\section{{{self.title.translate(SPECIAL)}}}", verbatim(code), task)

    def solution(self):
        steps = tg.explain(self.exercise, self.find, upstream=self.upstream)
        results = tg.derive(self.exercise, self.find, upstream=self.upstream)
        working = block(r"\subsection*{Derivation}", rf"\fitted{{{steps.latex}}}")
        shown = rf"\fitted{{{results.latex}}}"
        return working + block(r"\subsection*{Result}", shown, verbatim(results))

    def save_worksheets(self, stem, paper):
        task = "Fill in each value, then each edge's rule and each gradient."
        for kind, worksheet, formulas, heading in [
            ("sheet", "all", "blank", f"Name: {'_' * 30}"),
            ("key", "key", True, "Key"),
        ]:
            title = f"{self.title}. {heading}\n{task}"
            drawing = tg.draw(
                self.example,
                labelled_only=True,
                worksheet=worksheet,
                formulas=formulas,
                title=title,
            )
            drawing.save(f"{stem}-{kind}.pdf", paper=paper)


def typed(name):
    return rf"\texttt{{{name.translate(SPECIAL)}}}"


def verbatim(code):
    lines = [fill(line, 100, subsequent_indent=" " * 8) for line in str(code).splitlines()]
    return "\n".join([r"{\small\begin{verbatim}", *lines, r"\end{verbatim}}"])


def block(*lines):
    """Lines that stay together on one page."""
    return "\n".join([r"\begin{minipage}{\linewidth}", *lines, r"\end{minipage}\bigskip", "\n"])


def document(body, paper):
    letters = [  # pdflatex knows no Greek letter in a title or a name until it is told
        rf"\DeclareUnicodeCharacter{{{ord(x[0]):04X}}}{{\ensuremath{{\{x[1:]}}}}}"
        for x in GREEK.split()
        if x[0] in body
    ]
    return DOCUMENT % (paper.lower(), "\n".join(letters), body)


def read_answers(path):
    """{exercise: {student: {question: answer}}}, with every student under every exercise."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError:
        sys.exit(f'{path} is not in UTF-8: save it again as "CSV UTF-8".')
    between = max(",;\t", key="".join(lines[:1]).count)  # as the spreadsheet saved it
    table = csv.reader(lines, delimiter=between, skipinitialspace=True)
    cells = ([x.strip() for x in row] for row in table)
    header, *rows = [row + [""] * (4 - len(row)) for row in cells if any(row)] or [[]]
    if [x.lower() for x in header if x] != ["student", "exercise", "question", "answer"]:
        sys.exit(f"The first line of {path} must be: student,exercise,question,answer")
    answers = {row[1]: {row[0]: {} for row in rows} for row in rows}
    for student, exercise, question, *answer in rows:
        if not (student and exercise and question):
            sys.exit(f"{path} has a row with no student, exercise or question: {answer[0]}")
        if question in answers[exercise][student]:
            sys.exit(f"{path} has two answers by {student} to {exercise}, {question}: keep one.")
        # An answer's commas need no quotes.
        answers[exercise][student][question] = between.join(answer).rstrip(between)
    return answers


def write(folder, names, options):
    answers, homework, handout, marks = read_answers(options.answers), [], [], []
    for name in sorted(answers.keys() - COURSE.keys()):
        print(f"Not marked: {options.answers.name} has answers to {name}, which is no exercise.")
    for number, name in enumerate(names, 1):
        print(f"{number}. {name}", flush=True)
        try:
            question = Question(name, options.seed)
            handout.append(question.statement() + question.solution())
        except ValueError as error:
            sys.exit(f"Nothing was written. Mend {name}, or the Find: in its docstring: {error}")
        homework.append(question.statement())
        question.save_worksheets(folder / f"{number:02}-{name}", options.paper)
        if name in answers:
            if odd := {key for its in answers[name].values() for key in its} - {*question.find}:
                asked = ", ".join(question.find)
                print(f"Not marked: answers to {', '.join(sorted(odd))}. {name} asks for {asked}.")
            marked = tg.mark(
                question.exercise,
                answers[name],
                upstream=question.upstream,
                questions=question.find,
            )
            print(marked, end="\n\n")
            marks += [{"exercise": name, **row} for row in marked.rows]
    for name, body in [
        ("homework", RULES + "".join(homework)),
        ("handout", "\\newpage\n".join(handout)),
    ]:
        (folder / f"{name}.tex").write_text(document(body, options.paper), encoding="utf-8")
    if marks:
        name = "made_up_marks.csv" if options.answers == MADE_UP else "marks.csv"
        with open(folder / name, "w", newline="", encoding="utf-8-sig") as file:
            table = csv.DictWriter(file, marks[0])
            table.writeheader()
            table.writerows(marks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new or empty folder to write into")
    parser.add_argument("names", nargs="*", default=[], help="the exercises to set (default: all)")
    parser.add_argument("--answers", type=Path, default=MADE_UP, help="a class's answers, as CSV")
    parser.add_argument("--seed", type=int, default=0, help="picks the worksheets' numbers")
    parser.add_argument("--paper", choices=["A4", "letter"], default="A4")
    options = parser.parse_intermixed_args()
    folder = options.folder
    if unknown := [name for name in options.names if name not in COURSE]:
        sys.exit(f"There is no exercise {unknown[0]}. Choose from: {', '.join(COURSE)}")
    if not options.answers.is_file():
        sys.exit(f"There is no file {options.answers}: name one with --answers.")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        sys.exit(f"{folder} is in use, so nothing was written: name a new or empty folder.")
    if options.answers == MADE_UP:
        print("The class and its answers are made up. Mark your own with --answers.")
    with TemporaryDirectory() as draft:  # so that a faulty exercise leaves nothing half done
        write(Path(draft), options.names or [*COURSE], options)
        folder.mkdir(parents=True, exist_ok=True)
        for file in Path(draft).iterdir():
            move(file, folder)
    print(f"Written to {folder}. Run pdflatex there on homework.tex and handout.tex.")


if __name__ == "__main__":
    main()
