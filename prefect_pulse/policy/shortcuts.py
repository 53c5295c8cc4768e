"""The ways to make an error go away without mending it, as far as a patch's text shows them."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from prefect_pulse.errors import Refused
from prefect_pulse.policy.objections import Objections

SKIPS = "it passes over some records, or ends early"

_EXITS = ("exit", "_exit", "quit", "SystemExit")
_ALARMS = ("error", "exception", "critical", "print_exc")
_TALK = ("print", "debug", "info", "warning", "warn", "log", "write", "touch", *_ALARMS)
_ALARMING = re.compile(r"(?i)^\W*(?:error|fatal|critical|concerns?)\b")
_OTHER_GUARDS = re.compile(r"\bthrow\b|\bexit[ (][1-9]|\bset -\w*e|\bdie\b|\braise\b|--fail\b")
_OTHER_SWALLOWS = re.compile(r"\|\|\s*(?:true|:|exit 0)|\bset \+e|\bcatch\b[^{}]*\{\s*\}|\.catch\(|rescue nil")


@dataclass
class _Habits:
    guards: list[str] = field(default_factory=list)
    """Each check that stops the code, as its operators and numbers. Names in it may change with the data."""
    handlers: int = 0
    swallows: int = 0
    alarms: int = 0
    skips: int = 0


def shortcuts(before: Mapping[str, str], after: Mapping[str, str]) -> Objections:
    """Both map each patched file to its text. They are counted together, since a patch may move code between them."""
    for name in (name for name in after if name.endswith(".py") and not tree_of(after[name])):
        if not before[name] or tree_of(before[name]):
            raise Refused(f"After the patch, {name} is not valid Python.")
    old, new = _habits(before), _habits(after)
    losses = {
        "a check is gone (an assert, a raise or a failing exit)": len(new.guards) < len(old.guards),
        "an error is caught and dropped, and not retried or read another way": new.swallows > old.swallows,
        "an error is no longer reported": new.alarms < old.alarms and new.handlers >= old.handlers,
    }
    doubts = {"it changes a check": Counter(old.guards) - Counter(new.guards), SKIPS: new.skips > old.skips}
    return Objections([text for text in losses if losses[text]], [text for text in doubts if doubts[text]])


def asserts_something(test: str) -> bool:
    nodes = ast.walk(tree_of(test) or ast.Module([], []))
    return any(isinstance(node, ast.Assert) or called(node).startswith("assert") for node in nodes)


def tree_of(text: str) -> ast.Module | None:
    try:
        return ast.parse(text.encode(errors="surrogateescape"))
    except (SyntaxError, ValueError, RecursionError):
        return None


def _habits(files: Mapping[str, str]) -> _Habits:
    found = _Habits()
    for name, text in files.items():
        if name.endswith(".py") and (tree := tree_of(text)):
            _read(tree, found, in_retry=False, in_records=False)
        else:
            found.guards += _OTHER_GUARDS.findall(text)
            found.swallows += len(_OTHER_SWALLOWS.findall(text))
    return found


def _read(node: ast.AST, found: _Habits, in_retry: bool, in_records: bool) -> None:
    """A loop over a range, a list of formats or `while` tries one thing again. Any other goes through records."""
    found.guards += _guard(node)
    found.skips += _skips(node, in_records)
    found.swallows += called(node) == "suppress"
    found.alarms += called(node) in _ALARMS or (
        isinstance(node, ast.Constant) and bool(_ALARMING.match(str(node.value)))
    )
    match node:
        case ast.Try(body=body, orelse=orelse, handlers=handlers):
            retries = in_retry and any(isinstance(it, ast.Return | ast.Break) for it in _within([*body, *orelse]))
            found.handlers += len(handlers)
            found.swallows += sum(not retries and all(map(_is_idle, it.body)) for it in handlers)
        case ast.While() | ast.For():
            in_retry = isinstance(node, ast.While) or _is_fixed_list(node.iter)
            in_records = not in_retry
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            in_retry = in_records = False
    for child in ast.iter_child_nodes(node):
        _read(child, found, in_retry, in_records)


def _guard(node: ast.AST) -> list[str]:
    match node:
        case ast.Assert(test=test):
            return [_bare(test)]
        case ast.If(test=test, body=body) if any(map(_stops, body)):
            return [_bare(test)]
        case ast.keyword(arg="check", value=ast.Constant(value=True)):
            return ["check"]
    is_guard = (isinstance(node, ast.stmt) and _stops(node)) or called(node) == "raise_for_status"
    return ["stop"] * is_guard


def _bare(test: ast.expr) -> str:
    operators = [type(it).__name__ for it in ast.walk(test) if isinstance(it, ast.cmpop | ast.boolop | ast.unaryop)]
    numbers = [
        repr(it.value) for it in ast.walk(test) if isinstance(it, ast.Constant) and isinstance(it.value, int | float)
    ]
    return " ".join(operators + numbers)


def _skips(node: ast.AST, in_records: bool) -> int:
    match node:
        case ast.comprehension(ifs=conditions):
            return len(conditions)
        case ast.If(orelse=[], body=body) if in_records:
            kept_back = (
                called(it) in ("append", "add", "writerow") or isinstance(it, ast.Yield) for it in _within(body)
            )
            return any(kept_back) or isinstance(body[-1], ast.Continue | ast.Break)
        case ast.Return(value=None):
            return 1
    return called(node) in ("filter", "dropna") or _exits_well(node)


def _is_idle(statement: ast.stmt) -> bool:
    """Whether it does nothing about an error but mention it, or put a blank in the place of the result."""
    match statement:
        case ast.Pass() | ast.Continue() | ast.Break() | ast.Return(value=None):
            return True
        case ast.Expr(value=value) | ast.Raise(exc=ast.expr() as value):
            is_blank = isinstance(value, ast.Call) and called(value) == "append" and all(map(_is_blank, value.args))
            return called(value) in _TALK or _exits_well(value) or is_blank
        case ast.Return(value=ast.expr() as value) | ast.Assign(value=value) | ast.AugAssign(value=value):
            return _is_blank(value) and not _exit_code(statement)
    return False


def _is_blank(value: ast.expr) -> bool:
    return not any(isinstance(it, ast.Call | ast.Subscript) for it in ast.walk(value))


def _exit_code(statement: ast.stmt) -> bool:
    """`return 1`, from a main function."""
    return (
        isinstance(statement, ast.Return)
        and isinstance(statement.value, ast.Constant)
        and statement.value.value in (1, 2)
    )


def _stops(statement: ast.stmt) -> bool:
    match statement:
        case ast.Raise(exc=error):
            return not (error and _exits_well(error))
        case ast.Expr(value=value):
            return called(value) in _EXITS and not _exits_well(value)
    return False


def _exits_well(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call) or called(node) not in _EXITS:
        return False
    return all(isinstance(it, ast.Constant) and not it.value for it in node.args)


def _is_fixed_list(node: ast.expr) -> bool:
    is_constant = isinstance(node, ast.Name) and node.id.isupper()
    return isinstance(node, ast.Tuple | ast.List) or is_constant or called(node) in ("range", "count")


def called(node: ast.AST) -> str:
    match node:
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
            return name
    return ""


def _within(statements: Iterable[ast.stmt]) -> Iterator[ast.AST]:
    return (node for statement in statements for node in ast.walk(statement))
