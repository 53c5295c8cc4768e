from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Annotated, cast, get_args

from cyclopts import Parameter
from pydantic import JsonValue

from prefect_pulse.app.cli.arguments import Dir, Json, typed_date
from prefect_pulse.app.cli.check import source_problem
from prefect_pulse.app.cli.metric import how_to_fill
from prefect_pulse.app.cli.terminal import ask, ask_until_valid, heading, is_interactive, show, show_json, show_undo
from prefect_pulse.app.creating import FIRST_GOAL, slug
from prefect_pulse.app.editing import Draft, editing, existing_metric
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import workflows
from prefect_pulse.ledger.tables import Change
from prefect_pulse.ledger.views import measures
from prefect_pulse.metrics.exports.numbers import parse_number
from prefect_pulse.wording import one_line, suggest
from prefect_pulse.workflow import soul_edit
from prefect_pulse.workflow.folder import SOUL, Workflow
from prefect_pulse.workflow.metric import Direction, FileSource, Kind, Metric
from prefect_pulse.workflow.soul import parse_soul


@Parameter(name="*", group="Goals and rules (each can be repeated)", show_default=False)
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
    """A rule for Goal Work to classify. Until then it is treated as a boundary."""
    remove: list[str] = field(default_factory=list)
    """A goal or a rule to remove."""


@Parameter(name="*", group="A metric", show_default=False)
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
    """The date to reach it by, such as 2027-06-30 or 30 June 2027."""
    primary: bool = False
    """Make it the primary metric."""
    file: str | None = None
    """A CSV or xlsx file to read it from, whenever that changes. Its path is from the workflow folder."""
    column: str | None = None
    """The file's column of values."""


def goals(reference: Dir, /, *, words: Words | None = None, measure: Measure | None = None, json: Json = False) -> None:
    """With no flags, it holds a dialogue in a terminal, and elsewhere shows what is set."""
    workflow = workflows.open_workflow(reference)
    if not (words or measure):
        _report(workflow, None, json)
        if json or not is_interactive():
            return
        words, measure = _dialogue(workflow)
    with editing(workflow, "Set goals, rules and metrics") as draft:
        _edit_soul(draft, words or Words())
        _edit_metric(draft, measure or Measure())
    workflow = workflows.open_by_id(workflow.id)
    if json or draft.change:
        _report(workflow, draft.change, json)
    if not json:
        show()
        show_undo(draft.change)
        if measure and measure.metric:
            _advise(workflow, workflow.config.metric(measure.metric))


def _edit_soul(draft: Draft, words: Words) -> None:
    today = draft.workflow.today()
    for text in words.remove:
        draft.soul = _without(draft.soul, text)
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


def _without(soul_text: str, text: str) -> str:
    soul = parse_soul(soul_text)
    rules = [rule.text for rule in soul.rules]
    goals = [*soul.primary, *soul.secondary, *soul.success_criteria]
    if _loosely(text) in map(_loosely, rules):
        return soul_edit.remove_rule(soul_text, text)
    if _loosely(text) in map(_loosely, goals):
        return soul_edit.remove_goal(soul_text, text)
    raise InputError(f'{SOUL} has no goal or rule "{one_line(text, 80)}". {suggest(text, rules + goals)}')


def _loosely(text: str) -> str:
    return text.strip().casefold().rstrip(".")


def _edit_metric(draft: Draft, measure: Measure) -> None:
    if measure.metric is None:
        if measure != Measure():
            raise InputError("Say which metric these flags are for, with --metric ID.")
        return
    known = existing_metric(draft.config, measure.metric, measure.kind)
    target = None if measure.target is None else parse_number(measure.target)
    fields: dict[str, JsonValue] = {
        "name": measure.name,
        "role": "primary" if measure.primary else None,
        "kind": measure.kind,
        "direction": measure.direction,
        "target": int(target) if target is not None and target.is_integer() else target,
        "target_date": None if measure.by is None else str(_target_date(measure.by, draft.workflow.today())),
        "source": _file_source(measure, known),
    }
    draft.set_metric(measure.metric, {name: value for name, value in fields.items() if value is not None})


def _target_date(text: str, today: date) -> date:
    if (day := typed_date(text)) < today:
        raise InputError(f"{day} has passed. Give a target date from {today} on.")
    return day


def _file_source(measure: Measure, known: Metric | None) -> JsonValue:
    """The file or the column changes, and the source's other choices stay."""
    given = {name: value for name, value in {"file": measure.file, "column": measure.column}.items() if value}
    usual = known.source.model_dump(exclude_unset=True) if known and isinstance(known.source, FileSource) else {}
    if given and "file" not in usual | given:
        raise InputError("--column goes with --file.")
    return {"file": None} | usual | given if given else None


def _dialogue(workflow: Workflow) -> tuple[Words, Measure]:
    show("\nPress Enter to skip a question. Nothing is saved before the last one.")
    today = workflow.today()
    goal = ask_until_valid("What is this workflow for?", lambda text: soul_edit.add_goal("", text, "primary"))
    words, measure = Words(goal=[goal] if goal else []), _ask_for_metric(workflow)
    while rule := ask_until_valid("A rule that Pulse must keep", lambda it: soul_edit.add_rule("", it, None, today)):
        show("A boundary protects someone, and is never challenged. A choice is a matter of taste or strategy.")
        getattr(words, ask("Which is it?", "boundary", ("boundary", "choice"))).append(rule)
    return words, measure


def _ask_for_metric(workflow: Workflow) -> Measure:
    name = ask("Which number shows it? (such as Sign-ups a day)")
    if not name:
        return Measure()
    same = (it for it in workflow.config.metrics if slug(name) in (slug(it.id), slug(it.title)))
    usual = next(same, Metric(id=slug(name) or "goal", name=name))
    show("A flow is so many a day, a level is a running total, and a rate is a ratio or an average.")
    measure = Measure(metric=usual.id, name=usual.name, primary=True)
    measure.kind = cast(Kind, ask("Its kind", usual.kind, get_args(Kind)))
    measure.direction = cast(Direction, ask("Which way is better?", usual.direction, get_args(Direction)))
    measure.target = ask_until_valid("Its target", parse_number)
    if measure.target:
        measure.by = ask_until_valid("By when? (year, month and day)", partial(_target_date, today=workflow.today()))
    return measure


def _advise(workflow: Workflow, metric: Metric) -> None:
    if problem := source_problem(workflow, metric):
        show(problem)
    elif not measures.values(workflow, metric):
        show(f'"{metric.id}" has no values yet. {how_to_fill(workflow, metric)}')


def _report(workflow: Workflow, change: Change | None, json: bool) -> None:
    soul = workflow.soul
    rules = [{"text": rule.text, "class": rule.kind or "boundary", "confirmed": rule.confirmed} for rule in soul.rules]
    if json:
        metrics = [metric.model_dump(mode="json") for metric in workflow.config.metrics]
        goals = soul.model_dump(exclude={"rules", "notes"})
        show_json(goals | {"rules": rules, "metrics": metrics, "change": change and change.ref})
        return
    parts = {
        "Goals": soul.primary or ["None yet."],
        "Secondary goals": soul.secondary,
        "Success criteria": soul.success_criteria,
        "Rules": [f"{rule['text']} ({rule['class']}{'' if rule['confirmed'] else ', unconfirmed'})" for rule in rules],
        "Metrics": [_describe(metric) for metric in workflow.config.metrics],
    }
    for title, lines in parts.items():
        if lines:
            heading(title)
        for line in lines:
            show(line, "  - ", "    ")


def _describe(metric: Metric) -> str:
    name = f" ({metric.name})" if metric.name else ""
    target = "" if metric.target is None else f", target {metric.target:,.15g}"
    due = f" by {metric.target_date}" if metric.target_date else ""
    return f"{metric.id}{name}: {metric.role}, a {metric.kind} to {metric.direction}{target}{due}"
