"""The steps of the chain rule, as `explain` takes them, matched to the edges of a picture."""

from ..engine import Node
from .expressions import shortened, typeset
from .view import Edge, View

MOST_WORK = 50_000  # hidden nodes, times the edges that may have to be traced through them
LONGEST_FORMULA = 110  # characters. A longer one would dwarf the cards, and is left out.


def too_large(view: View) -> bool:
    """Whether the steps would take too long to work out."""
    through = sum(edge.position is None for edge in view.edges)
    return (view.size - len(view.nodes)) * max(through, 1) > MOST_WORK


class EdgeSteps:
    """A view's backward pass, edge by edge.

    >>> from tinygrad_edu import Value
    >>> y = Value(0.7, label="z").sigmoid()
    >>> y.label = "y"
    >>> list(EdgeSteps(View(y)).formulas.values())
    ['y(1 − y)']
    """

    def __init__(self, view: View) -> None:
        from ..formulas import Steps  # only now, since SymPy is slow to import

        steps = Steps(view.root, view.nodes)
        self.view = view
        edges: dict[tuple[Node, Node], list[Edge]] = {}  # a + a has two, in the order of its steps
        for edge in view.edges:
            if edge.carries_gradient:
                edges.setdefault((edge.parent, edge.node), []).append(edge)

        self.gradients = steps.gradients
        self.g = g = steps.g  # the name of the incoming gradient: "g", unless a label has taken it
        self.steps = {edges[step.parent, step.node].pop(0): step for step in steps}
        too_long = [node.label for node in view.nodes if shortened(node.label) != node.label]
        self.formulas = {}
        for edge, step in self.steps.items():
            formula = step.formula
            for label in sorted(too_long, key=len, reverse=True):
                formula = formula.replace(label, shortened(label))
            formula = typeset(formula, view.names.values())
            self.formulas[edge] = formula if len(formula) <= LONGEST_FORMULA else ""
        self.notes = []
        if any(self.steps[edge].local is None for edge, text in self.formulas.items() if text):
            self.notes.append(
                f"A formula in {g} is the whole rule: {g} is the gradient coming back."
            )
