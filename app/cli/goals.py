from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, get_args

from cyclopts import Parameter
from pydantic import JsonValue

from prefect_pulse.app.cli.arguments import Dir, Json
from prefect_pulse.app.cli.terminal import ask, heading, is_interactive, show, show_json
from prefect_pulse.app.creating import FIRST_GOAL, slug
from prefect_pulse.app.editing import Draft, editing
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import workflows
from prefect_pulse.metrics.exports.numbers import parse_number
from prefect_pulse.wording import figure
from prefect_pulse.workflow import soul_edit
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.metric import Direction, Kind
from prefect_pulse.workflow.soul import parse_soul


@Parameter(name="*", group="Goals and rules (each can be repeated)")
@dataclass
class Words:
    goal: list[str] = field(default_factory=list)
    """A primary goal."""
    secondary: list[str] = field(default_factory=list)
    """A secondary goal."""
    criterion: list[str] = field(default_factory=list)
    """A success criterion."""
    boundary: list[str] = field(default_factory=list)
    """A rule that protects someone. Pulse never challenges it."""
    choice: list[str] = field(default_factory=list)
    """A rule of taste or strategy. Pulse may challenge it, with evidence."""
    rule: list[str] = field(default_factory=list)
    """A rule of no stated class. It is treated as a boundary."""
    remove: list[str] = field(default_factory=list)
    """A goal or a rule to remove."""


@Parameter(name="*", group="A metric")
@dataclass
class Measure:
    metric: str | None = None
    """The id of a metric to add or change. Your first becomes the primary one."""
    name: str | None = None
    """Its name for people."""
    kind: Kind | None = None
    """flow: so many a day. level: a running total. rate: a ratio or an average."""
    direction: Direction | None = None
    """Which way is better."""
    target: str | None = None
    """The value to reach."""
    by: Annotated[str | None, Parameter(alias="--target-date")] = None
    """The date to reach it by."""
    primary: bool = False
    """Make it the primary metric."""
    file: str | None = None
    """A CSV or xlsx file to read it from, whenever that changes. Its path is from the workflow folder."""
    column: str | None = None
    """The file's column of values."""


def goals(reference: Dir, /, *, words: Words | None = None, measure: Measure | None = None, json: Json = False) -> None:
    """With no flags, it holds a dialogue in a terminal, and elsewhere shows what is set."""
    workflow = workflows.open_workflow(reference)
    if not (words or measure or json) and is_interactive():
        _show(workflow)
        words, measure = _dialogue()
    with editing(workflow, "Set goals, rules and metrics") as draft:
        _edit_soul(draft, words or Words())
        _edit_metric(draft, measure or Measure())
    workflow = workflows.open_by_id(workflow.id)
    if json:
        show_json({**workflow.soul.model_dump(exclude={"notes"}), "metrics": workflow.config.metrics})
        return
    _show(workflow)
    if draft.change:
        show(f"\nSaved. To take it back: pulse undo {draft.change.ref}")


def _edit_soul(draft: Draft, words: Words) -> None:
    today = draft.workflow.today()
    for text in words.remove:
        is_rule = any(rule.text.casefold() == text.strip().casefold() for rule in parse_soul(draft.soul).rules)
        draft.soul = (soul_edit.remove_rule if is_rule else soul_edit.remove_goal)(draft.soul, text)
    if words.goal and parse_soul(draft.soul).primary == [FIRST_GOAL]:
        draft.soul = soul_edit.add_goal(draft.soul, FIRST_GOAL, "success_criteria")
    for text in words.goal:
        draft.soul = soul_edit.add_goal(draft.soul, text, "primary")
    for text in words.secondary:
        draft.soul = soul_edit.add_goal(draft.soul, text, "secondary")
    for text in words.criterion:
        draft.soul = soul_edit.add_goal(draft.soul, text, "success_criteria")
    for text in words.boundary:
        draft.soul = soul_edit.add_rule(draft.soul, text, "boundary", today)
    for text in words.choice:
        draft.soul = soul_edit.add_rule(draft.soul, text, "choice", today)
    for text in words.rule:
        draft.soul = soul_edit.add_rule(draft.soul, text, None, today)


def _edit_metric(draft: Draft, measure: Measure) -> None:
    if measure.metric is None:
        if measure != Measure():
            raise InputError("Say which metric these flags are for, with --metric ID.")
        return
    if measure.column and not measure.file:
        raise InputError("--column goes with --file.")
    source: dict[str, JsonValue] = {"file": measure.file}
    if measure.column:
        source["column"] = measure.column
    target = parse_number(measure.target) if measure.target else None
    fields: dict[str, JsonValue] = {
        "name": measure.name,
        "role": "primary" if measure.primary else None,
        "kind": measure.kind,
        "direction": measure.direction,
        "target": int(target) if target is not None and target.is_integer() else target,
        "target_date": measure.by,
        "source": source if measure.file else None,
    }
    draft.set_metric(measure.metric, {name: value for name, value in fields.items() if value is not None})


def _dialogue() -> tuple[Words, Measure]:
    show("\nPress Enter to skip a question.")
    words, measure = Words(goal=list(filter(None, [ask("What is this workflow for?")]))), Measure()
    if name := ask("Which number shows it? (such as Sign-ups a day)"):
        show("A flow is so many a day, a level is a running total, and a rate is a ratio or an average.")
        measure = Measure(metric=slug(name), name=name, primary=True)
        measure.kind = ask("Its kind", "flow", get_args(Kind))  # type: ignore[assignment]
        measure.direction = ask("Which way is better?", "increase", get_args(Direction))  # type: ignore[assignment]
        measure.target = _ask_until_valid("Its target", parse_number)
        measure.by = _ask_until_valid("By when? (YYYY-MM-DD)", date.fromisoformat) if measure.target else None
    while rule := ask("A rule that Pulse must keep"):
        show("A boundary protects someone, and is never challenged. A choice is a matter of taste or strategy.")
        getattr(words, ask("Which is it?", "boundary", ("boundary", "choice"))).append(rule)
    return words, measure


def _ask_until_valid(question: str, read: Callable[[str], object]) -> str | None:
    while text := ask(question):
        try:
            read(text)
        except (InputError, ValueError) as error:
            show(str(error))
        else:
            return text
    return None


def _show(workflow: Workflow) -> None:
    soul = workflow.soul
    metrics = [
        f"{metric.id}: {metric.title}, {metric.role}, a {metric.kind} to {metric.direction}"
        + (f", target {figure(metric.target)}" if metric.target is not None else "")
        + (f" by {metric.target_date}" if metric.target_date else "")
        for metric in workflow.config.metrics
    ]
    rules = [
        f"{rule.text} ({rule.kind or 'boundary'}{'' if rule.confirmed else ', unconfirmed'})" for rule in soul.rules
    ]
    parts = {"Goals": soul.primary, "Secondary goals": soul.secondary, "Success criteria": soul.success_criteria}
    for title, lines in (parts | {"Rules": rules, "Metrics": metrics}).items():
        if lines:
            heading(title)
        for line in lines:
            show(line, "  - ", "    ")
