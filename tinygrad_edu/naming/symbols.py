"""The names that formulas and pictures give to nodes, and the legend for those that need one."""

from collections.abc import Iterable

from ..engine import Node
from ..notation import summary
from .identifiers import Identifiers, identifier


class Symbols(Identifiers):
    """A distinct Python name for each node, which is its label wherever that can be."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        labelled = [node for node in dict.fromkeys(nodes) if node.label]
        super().__init__(node.label for node in labelled)
        self.names = {node: self.of_label(str(node.label)) for node in labelled}

    def name(self, node: Node, stem: str = "") -> str:
        if node.label and node not in self.names:
            self.names[node] = self.of_label(str(node.label))
        elif node not in self.names:
            series = "v" if node.differentiable else "c"
            self.names[node] = self.like(stem) if stem else self.numbered(series)
        return self.names[node]

    def as_typed(self, node: Node) -> str:
        """The label, unless another node has the same one."""
        name = self.name(node)
        first = next(other for other in self.names if other.label == node.label)
        return str(node.label) if node.label and first is node else name

    def legend(self, node: Node) -> str:
        """What a name stands for, if that is not obvious."""
        if self.name(node) == node.label:
            return ""
        what = f"labelled {str(node.label)!a}" if node.label else "unlabelled"
        made = f", from {identifier(node.call.op.name)}" if node.call else ""
        return f"{what}{made}: {summary(node.numbers)}"
