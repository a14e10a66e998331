"""Changes to a graph of ATen ops that save work, and leave its results as they are.

AOTAutograd's graphs are functional, but for a `copy_` at the end into each input that was changed.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten

# Ops that copy their first argument and change a part: those that have a form in place, and those
# that write to a view.
_IN_PLACE = {
    getattr(aten, name): getattr(aten, f"{name}_")
    for name in ("index_add", "index_copy", "index_put", "scatter", "scatter_add")
}
_VIEWS = {
    aten.select_scatter.default: aten.select.int,
    aten.slice_scatter.default: aten.slice.Tensor,
}


def apply(module: Any) -> None:
    if any(isinstance(node.target, torch._ops.HigherOrderOperator) for node in module.graph.nodes):
        return  # It has no schema to say what it changes, or returns a view of.
    _group_attention(module.graph)
    _merge_duplicates(module.graph)
    _write_in_place(module.graph)
    module.recompile()


def _base_of(node: Node) -> Node:
    """The node whose memory this one's result may be, or is a part of."""
    while node.target in (operator.getitem, aten._unsafe_view.default) or any(
        result.alias_info
        for result in getattr(getattr(node.target, "_schema", None), "returns", ())
    ):
        node = node.args[0]
    return node


def _bases_used_by(node: Node) -> set[Node]:
    return set(map(_base_of, node.all_input_nodes))


def _are_equal(sizes: Any, others: Any) -> bool:
    return len(sizes) == len(others) and statically_known_true(sym_eq(tuple(sizes), tuple(others)))


def _repeated_heads(node: Node) -> Node | None:
    """If the node is a copy that repeats each head, the expanded view that it was made from."""
    if node.target not in (aten._unsafe_view.default, aten.view.default):
        return None
    if (copy := node.args[0]).target is not aten.clone.default:
        return None
    expanded = copy.args[0].meta["val"]
    if expanded.ndim < 4 or not statically_known_true(expanded.stride(-3) == 0):
        return None
    *batch, heads, repeats, length, width = expanded.shape
    is_merged = _are_equal(node.meta["val"].shape, (*batch, heads * repeats, length, width))
    return copy.args[0] if is_merged and statically_known_true(repeats > 0) else None


def _group_attention(graph: Any) -> None:
    """Attention reads keys and values that serve several heads where they are."""
    for node in graph.find_nodes(op="call_function", target=torch.ops.tensord.attention.default):
        repeated = node.args[1:3]
        key, value = map(_repeated_heads, repeated)
        if not (
            key and value and _are_equal(key.meta["val"].shape[:-1], value.meta["val"].shape[:-1])
        ):
            continue
        for position, expanded in (1, key), (2, value):
            with graph.inserting_before(node):
                heads = graph.call_function(aten.select.int, (expanded, -3, 0))
            node.update_arg(position, heads)
        for view in dict.fromkeys(repeated):
            for unused in view, view.args[0]:
                if not unused.users:
                    graph.erase_node(unused)


def _merge_duplicates(graph: Any) -> None:
    """Common subexpression elimination, as for the masks and positions that each layer builds."""
    returned = _bases_used_by(graph.output_node())
    seen: dict[str, Node] = {}
    for node in graph.nodes:
        op = node.target
        if getattr(op, "namespace", None) not in ("aten", "tensord") or op._schema.is_mutable:
            if hasattr(op, "_schema"):  # It may write to what the earlier ones have read.
                seen.clear()
        elif not (
            torch.Tag.nondeterministic_seeded in op.tags
            or "empty" in op.name()
            or node in returned  # The caller may change one result and not the other.
        ):
            earlier = seen.setdefault(repr((op, node.args, node.kwargs)), node)
            if earlier is not node:
                node.replace_all_uses_with(earlier)
                graph.erase_node(node)


def _write_in_place(graph: Any) -> None:
    """A change to a part of an input, such as a row of a cache, writes only that part. Any other
    copy into an input comes as early as it can, where fusion joins it with what made the value."""
    order = {node: place for place, node in enumerate(graph.nodes)}
    users = defaultdict(list)  # Of each base or its views, in order.
    for node in graph.nodes:
        for base in _bases_used_by(node):
            users[base].append(node)

    def changes_part(node: Node, write: Node) -> bool:
        """Whether it may do that to its first argument itself."""
        if (
            getattr(node.target, "overloadpacket", None) not in _IN_PLACE
            and node.target not in _VIEWS
        ):
            return False
        old, others = node.args[0], tree_leaves((node.args[1:], node.kwargs))
        return (
            all(order[user] <= order[node] or user is write for user in users[old])
            and not any(isinstance(x, Node) and _base_of(x) is old for x in others)
            and _are_equal(node.meta["val"].stride(), old.meta["val"].stride())
            and not any(
                user.op == "output" or "as_strided" in str(user.target) for user in users[node]
            )
        )

    chains = []
    for write in graph.find_nodes(op="call_function", target=aten.copy_.default):
        target, value = write.args[:2]
        if target.op != "placeholder" or _base_of(value).op == "placeholder":
            continue
        chain = [value]
        while changes_part(chain[-1], write):
            chain.append(chain[-1].args[0])
        if chain[-1] is target:
            chains.append((write, chain[:-1]))
        else:
            earlier = [user for user in users[target] if order[user] < order[write]]
            max([value, *earlier], key=order.__getitem__).append(write)
    for write, chain in chains:
        for node in reversed(chain):
            _change_in_place(graph, node)
        write.replace_all_uses_with(write.args[0])
        graph.erase_node(write)


def _change_in_place(graph: Any, node: Node) -> None:
    target, *rest = node.args
    node.replace_all_uses_with(target)
    if view := _VIEWS.get(node.target):
        with graph.inserting_before(node):
            part = graph.call_function(view, (target, *rest[1:]), node.kwargs)
        node.target, node.args, node.kwargs = aten.copy_.default, (part, rest[0]), {}
    else:
        node.target = getattr(_IN_PLACE[node.target.overloadpacket], node.target._overloadname)
