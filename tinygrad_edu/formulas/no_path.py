"""Why a gradient is zero, when no path carries one."""

from ..engine import Node, Unrecorded, history
from ..ops.elementwise import FLAT, detach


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


def why_zero(output: Node, wrt: Node, forward: list[Node]) -> str:
    top, bottom = output.label or "the output", wrt.label or "the input"
    reached = {wrt}
    for node in forward:
        call = node.call
        if call is None or reached.isdisjoint(call.nodes):
            continue
        if reached.isdisjoint(call.inputs[i] for i in call.parents):
            what = call.op.name
            if call.op is not detach:
                flat = call.op in FLAT
                what += ", a comparison or step," if flat else ", which has no rule for it,"
            return f"{top} depends on {bottom}, but {what} blocks every path."
        reached.add(node)
    hint = f"If {bottom} was made again after {top}, compute {top} again too."
    if any(node.call and node.call.op is detach for node in forward):
        hint = "A path may have been cut by detach."
    elif any(type(node) is Unrecorded for node in forward):
        hint = "Part of the graph was computed under no_grad, which records no paths."
    return f"there is no path from {bottom} to {top}. {made_afterwards(output, wrt) or hint}"
