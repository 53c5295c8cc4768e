"""Where a patch may be right, and may as well lose or invent data without an error. Only the owner can say which."""

import ast
import re
from collections.abc import Iterator, Mapping

from prefect_pulse.policy.shortcuts import called, tree_of

_QUERY_FIELD = re.compile(r"[?&]\w+=")
_ABOUT_THE_SHAPE = {"KeyError", "IndexError", "AttributeError", "TypeError", "ImportError", "ModuleNotFoundError"}


def guesses(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    old, new = _nodes(before), _nodes(after)
    found = {
        "it takes an item off a list, or an argument or a filter out of a call": _choices(new) < _choices(old),
        "it puts something else in the place of a value that it cannot read": _stand_ins(new) > _stand_ins(old),
    }
    return [doubt for doubt, holds in found.items() if holds]


def defaults(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """A key that has gone missing may be optional, or may have been renamed. This matters where no output shows it."""
    old, new = _nodes(before), _nodes(after)
    if sum(called(node) == "defaultdict" for node in new) > sum(called(node) == "defaultdict" for node in old):
        return ["it puts a default in the place of whatever is missing"]
    if _keys(new) - _keys(old):  # It reads the value from somewhere else.
        return []
    relaxed = _keys(new, ast.Call) - _keys(old, ast.Call)
    return [f'it puts a default in the place of the missing "{key}"' for key in sorted(relaxed)]


def _nodes(files: Mapping[str, str]) -> list[ast.AST]:
    trees = (tree_of(text) for name, text in files.items() if name.endswith(".py"))
    return [node for tree in trees if tree for node in ast.walk(tree)]


def _choices(nodes: list[ast.AST]) -> int:
    """What the owner chose to ask for."""

    def within(node: ast.AST) -> int:
        match node:
            case ast.List(elts=items) | ast.Set(elts=items) | ast.Tuple(elts=items) | ast.Dict(keys=items):
                return sum(isinstance(item, ast.Constant) for item in items)
            case ast.Constant(value=str(text)):
                return len(_QUERY_FIELD.findall(text))
        return isinstance(node, ast.keyword) and isinstance(node.value, ast.Constant | ast.Name)

    return sum(map(within, nodes))


def _stand_ins(nodes: list[ast.AST]) -> int:
    """Handlers that go on without a second look at the value that the `try` could not read."""
    return sum(
        bool(_values(node.body)) and _gives_up(handler) and _values(node.body).isdisjoint(_values(handler.body))
        for node in nodes
        if isinstance(node, ast.Try)
        for handler in node.handlers
    )


def _gives_up(handler: ast.ExceptHandler) -> bool:
    inside = list(ast.walk(handler))
    kinds = {node.id for node in ast.walk(handler.type) if isinstance(node, ast.Name)} if handler.type else set()
    goes_on = any(isinstance(node, ast.Assign | ast.Return) or called(node) == "append" for node in inside)
    tries_again = any(isinstance(node, ast.Raise) or called(node) == "sleep" for node in inside)
    return goes_on and not tries_again and not (kinds and kinds <= _ABOUT_THE_SHAPE)


def _values(statements: list[ast.stmt]) -> set[str]:
    """What they hand to a call, or call a method of."""
    return {ast.dump(value) for statement in statements for node in ast.walk(statement) for value in _handed(node)}


def _handed(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, ast.Call):
        yield from (argument for argument in node.args if isinstance(argument, ast.Name | ast.Subscript))
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("replace", "strip", "split"):
            yield node.func.value


def _keys(nodes: list[ast.AST], how: type[ast.AST] = ast.AST) -> set[str]:
    """Those that are looked up, by subscript or with `get`."""
    return {key for node in nodes if isinstance(node, how) and (key := _key(node))}


def _key(node: ast.AST) -> str | None:
    match node:
        case ast.Subscript(slice=ast.Constant(value=str(key))):
            return key
        case ast.Call(func=ast.Attribute(attr="get"), args=[ast.Constant(value=str(key)), *_]):
            return key
    return None
