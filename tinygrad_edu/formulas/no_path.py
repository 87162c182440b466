"""Why a gradient is zero, when no path carries one."""

from ..engine import Node, Unrecorded, history
from ..exercises import Study
from ..ops import elementwise


def made_afterwards(output: Node, wrt: Node) -> str:
    """Advice for a `wrt` that was computed after the output, such as W[0, 0]; otherwise ""."""
    top, bottom = output.label or "the output", wrt.label or "the second argument"
    if wrt.call is None or wrt.serial <= output.serial:
        return ""
    if output in set(history(wrt)):
        return f"{bottom} is computed from {top}, so swap them: the output comes first."
    return (
        f"{bottom} was computed after {top}, so it is not in its graph. For one entry of an array, "
        f"ask about the whole array; after an update, compute {top} again."
    )


def why_zero(study: Study, wrt: Node) -> str:
    """`wrt` is the study's copy, if the graph has it at all."""
    top, bottom = study.root.label or "the output", wrt.label or "the input"
    reached = {wrt}
    for node in history(study.root):
        call = node.call
        if call is None or reached.isdisjoint(call.nodes):
            continue
        if reached.isdisjoint(call.inputs[i] for i in call.parents):
            typed = {elementwise.detach: "detach", elementwise.truncate: "astype"}
            why = "a comparison or step" if call.op.elementwise else "which has no rule for it"
            what = typed.get(call.op, f"{call.op.name}, {why},")
            return f"{top} depends on {bottom}, but {what} blocks every path."
        reached.add(node)
    hint = f"If {bottom} was made again after {top}, compute {top} again too."
    recipes = [x for node in study.copies if (x := getattr(node, "origin", None))]
    for recipe in recipes:
        if recipe.op is elementwise.detach and recipe.has_read(wrt):
            return f"{top} depends on {bottom}, but detach blocks every path."
    if recipes:
        hint = "A path may have been cut by detach."
    elif any(type(node) is Unrecorded for node in study.copies):
        hint = "Part of the graph was computed under no_grad, which records no paths."
    return f"there is no path from {bottom} to {top}. {hint}"
