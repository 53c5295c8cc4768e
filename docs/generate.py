"""Writes the JSON Schemas, and the part of each reference page that comes from the code: python docs/generate.py"""

import json
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from functools import reduce
from inspect import getdoc
from io import StringIO
from itertools import starmap
from operator import getitem
from pathlib import Path
from textwrap import fill
from typing import get_args

from cyclopts import App, Argument

from prefect_pulse.app.cli import main
from prefect_pulse.app.cli.schema import schema
from prefect_pulse.app.web.application import application
from prefect_pulse.ledger import events

DOCS = Path(__file__).parent
MARKER = "<!-- The rest of this page is written by docs/generate.py. -->\n"
FILES = ("workflow", "plan")
SAID_ABOVE = ("A workflow's folder, or its id.", "Print JSON.")
EVENTS = {
    "pulse.run.completed": ("a normal run went well. A quiet one sends none", "`id`, `status`"),
    "pulse.run.failed": ("a normal run was failed, hollow, lost or missed", "`id`, `status`"),
    "pulse.concern.raised": ("a step has a new concern", "`step`"),
    "pulse.issue.opened": ("an issue opened", "`id`, `step`, `title`"),
    "pulse.issue.closed": ("an issue ended", "`id`, `disposition`"),
    "pulse.decision.asked": ("something needs you", "`id`, `kind`, `title`"),
    "pulse.decision.answered": ("you answered", "`id`, `answer`"),
    "pulse.pass.requested": ("a fast request was filed. Emit this one yourself to file one", "`reason`"),
    "pulse.pass.ended": ("a pass ended", "`id`, `status`"),
    "pulse.fix.ended": ("a fix run ended", "`id`, `status`"),
    "pulse.goal.changed": ("the goal check changed its state", "`metric`, `state`, `before`"),
}


def table(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """A column that would be empty is left out."""
    columns = [column for column in zip(head, *rows, strict=True) if any(column[1:])]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in zip(*columns, strict=True))
    lines = [f"| {' | '.join(row)} |" for row in cells]
    return "\n".join([lines[0], "|" + "---|" * len(columns), *lines[1:]]) if lines else ""


def quoted(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def commands() -> Iterator[str]:
    app = main.application([])
    yield "## Every command"
    yield table(("command", "does"), ((f"[`{name}`](#pulse-{name})", text) for name, text in main.COMMANDS.items()))
    for name in main.COMMANDS:
        yield from command(app, name)


def command(root: App, *path: str) -> Iterator[str]:
    app, name = reduce(getitem, path, root), " ".join(("pulse", *path))
    details = ((app.default_command and getdoc(app.default_command)) or "").partition("Args:")[0]
    yield from (f"### {name}", f"{main.COMMANDS.get(' '.join(path), '')} {details}".strip())
    if app.default_command is None:
        for part in (part for part in app if not part.startswith("-")):
            yield from command(root, *path, part)
        return
    every = app.assemble_argument_collection(default_parameter=root.default_parameter, parse_docstring=True)
    shown = [it for it in every if it.show]
    synopsis = fill(" ".join([name, *map(usage, shown)]), 100, subsequent_indent="    ", break_on_hyphens=False)
    yield f"```text\n{synopsis}\n```"
    rows = [(quoted(it.names), about(it)) for it in shown]
    yield table(("argument", ""), (row for row in rows if row[1] not in SAID_ABOVE))


def usage(argument: Argument) -> str:
    word = f"{argument.name}..." if argument.is_var_positional() else argument.name
    word += "=…" if word.startswith("-") and not argument.is_flag() else ""
    return word if argument.required else f"[{word}]"


def about(argument: Argument) -> str:
    choices, default = argument.get_choices(), argument.field_info.default
    has_default = default and default is not argument.field_info.empty
    ends = [f"One of {quoted(choices)}."] if choices else []
    return " ".join([argument.parameter.help or "", *ends, *[f"By default `{default}`."] * bool(has_default)])


def kind(field: dict) -> str:
    if "$ref" in field:
        name = field["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if choices := field.get("anyOf") or field.get("oneOf"):
        return " or ".join(map(kind, choices))
    if "enum" in field:
        return quoted(field["enum"])
    if "items" in field:
        return f"list of {kind(field['items'])}"
    values = next(iter(field.get("patternProperties", {}).values()), field.get("additionalProperties"))
    if isinstance(values, dict):
        return f"map to {kind(values)}"
    if "maxLength" in field:
        return f"string of up to {field['maxLength']}"
    return "duration" if "[smhd]" in field.get("pattern", "") else field.get("format") or field.get("type", "any")


def fields(name: str, model: dict, is_reply: bool = False) -> Iterator[str]:
    """Who reads a field needs to know if it can be null, and who writes one needs its default."""

    def row(key: str, field: dict) -> tuple[str, ...]:
        value = field.get("default")
        default = "" if value is None or isinstance(value, list | dict) else f"`{json.dumps(value)}`"
        given = (kind(field).removesuffix(" or null"), "required" if key in model.get("required", ()) else default)
        return f"`{key}`", *((kind(field), "") if is_reply else given), field.get("description", "")

    yield from (f"### {name}", model.get("description", ""))
    yield table(("field", "type", "default", ""), starmap(row, model["properties"].items()))


def schema_text(name: str) -> str:
    with redirect_stdout(StringIO()) as printed:
        schema(name)
    return printed.getvalue()


def files() -> Iterator[str]:
    for name in FILES:
        document = json.loads(schema_text(name))
        yield f"## Every field of {name}.json"
        for title, model in {document["title"]: document, **document["$defs"]}.items():
            yield from fields(title, model)


def route(method: str, path: str, operation: dict) -> tuple[str, str, str]:
    def carried(message: dict) -> list[str]:
        return [kind(it["schema"]) for it in message.get("content", {}).values()]

    query = [it for it in operation.get("parameters", ()) if it["in"] == "query"]
    status, reply = next(it for it in operation["responses"].items() if it[0].startswith("2"))
    said = [operation["description"], *(f"<br>`?{it['name']}=` {it['description']}" for it in query)]
    said += [f"<br>Body: {body}." for body in carried(operation.get("requestBody", {}))]
    return f"`{method.upper()} {path.removeprefix('/api')}`", " ".join(said), " ".join([status, *carried(reply)])


def api() -> Iterator[str]:
    document = application().openapi()
    operations = [(method, path, it) for path, methods in document["paths"].items() for method, it in methods.items()]
    yield "## Every route"
    for tag in document["tags"]:
        rows = (route(*it) for it in operations if tag["name"] in it[2]["tags"])
        yield from (f"### {tag['name']}", tag["description"], table(("route", "does", "gives"), rows))
    yield "## Every type"
    sent = json.dumps([it[2].get("requestBody") for it in operations])
    for name, model in document["components"]["schemas"].items():
        yield from fields(name, model, is_reply=f'/{name}"' not in sent)


def event_names() -> Iterator[str]:
    yield table(("event", "when", "payload"), ((f"`{name}`", *EVENTS[name]) for name in get_args(events.Name)))


def current() -> dict[Path, str]:
    """What each file should hold. A page keeps what stands above its marker."""
    texts = {DOCS / f"schemas/{name}.schema.json": schema_text(name) for name in FILES}
    for name, parts in {"commands": commands, "files": files, "api": api, "prefect": event_names}.items():
        page = DOCS / f"{name}.md"
        written = page.read_text().partition(MARKER)[0]
        texts[page] = "\n\n".join(filter(None, [written + MARKER.strip(), *parts()])) + "\n"
    return texts


if __name__ == "__main__":
    for path, text in current().items():
        path.write_text(text)
