"""Architecture's proposals, from the decision to the check against later runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, cast

from pydantic import BaseModel, ConfigDict
from sqlmodel import col, func, select

from prefect_pulse import clock
from prefect_pulse.ledger import changes, decisions, marks
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Change, Decision, Improvement
from prefect_pulse.ledger.views.history import first_times, runs_around
from prefect_pulse.policy.actions import EditFile
from prefect_pulse.policy.gains import NEW_FACTS, GainVerdict, fails_more, judge
from prefect_pulse.policy.modules import ARCHITECTURE
from prefect_pulse.policy.runs import BAD
from prefect_pulse.policy.statistics import LATELY_FOR_A_SHARE, Finding, Measure, StepFigures, Timed, amount, in_use
from prefect_pulse.workflow.folder import Workflow, version_at

Fate = GainVerdict | Literal["rejected", "withdrawn", "failed", "undone", "unchecked"]
State = Fate | Literal["open", "approved"]

MOST_OPEN = 3
LONGEST_TRIAL = timedelta(days=180)
MOST_LATER_RUNS = 1000
"""A poller's runs are mostly quiet, and those say nothing of its time."""

_SEEN = "architecture/seen/"
_ANNOUNCED = {
    "met": "The gain came",
    "partly": "Part of the gain came",
    "none": "No gain came",
    "worse": "It got worse",
    "unchecked": "The gain could not be checked",
}


class ImprovementView(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    decision: str
    step: str
    title: str
    at: datetime
    state: State
    measure: Measure
    before: float
    expected: float
    after: float | None
    figures: str
    """Those three, in words."""
    note: str | None
    """The owner's, with their answer."""
    change: str | None
    """What `pulse undo` takes, while the change stands."""
    applied_at: datetime | None
    checked_at: datetime | None


@dataclass(frozen=True)
class Closing:
    row: Improvement
    ending: Fate
    after: float | None = None
    change: Change | None = None
    remark: str = ""


def add(row: Improvement) -> None:
    with writing() as session:
        session.add(row)


def recent(workflow_id: str, most: int) -> list[ImprovementView]:
    """Newest first."""
    found = select(Improvement).filter_by(workflow_id=workflow_id).order_by(col(Improvement.id).desc()).limit(most)
    with reading() as session:
        return [_view(row) for row in session.exec(found).all()]


def pending(workflow_id: str) -> list[Improvement]:
    """Those that wait for an answer, or for later runs."""
    with reading() as session:
        return list(session.exec(select(Improvement).filter_by(workflow_id=workflow_id, checked_at=None)))


def room(workflow_id: str) -> int:
    """How many more may be put to the owner now."""
    return max(0, MOST_OPEN - sum(it.module == ARCHITECTURE for it in decisions.in_state(workflow_id, "open")))


def to_check(workflow: Workflow) -> int:
    """For the Gate: how many have a verdict to be given, or a decision to be withdrawn."""
    return sum(it.ending in _ANNOUNCED or _decision(it.row).state == "open" for it in closings(workflow))


def closings(workflow: Workflow) -> Iterator[Closing]:
    for row in pending(workflow.id):
        decision = _decision(row)
        change = _change(decision)
        state = _state(decision, change)
        if state == "open" and decision.question.bound_to != version(workflow, _edit(decision).path):
            yield Closing(row, "withdrawn")
        elif state != "open" and state != "approved":
            yield Closing(row, state, change=change)
        elif change and (checked := _check(row, change, workflow)):
            yield checked


def close(closing: Closing) -> str | None:
    """Returns what the owner is told, if anything."""
    with writing() as session:
        row = session.get_one(Improvement, closing.row.id)
        row.verdict, row.after, row.checked_at = closing.ending, closing.after, clock.now()
        decision = _decision(row)
        row.path, row.version = _edit(decision).path, decision.question.bound_to
        row.applied_at = closing.change.at if closing.change else None
        if closing.ending == "withdrawn":  # The owner never got to answer, so its step is looked at afresh.
            decisions.withdraw(row.workflow_id, row.key, "Its file has changed.")
            others = (key for key in marks.under(row.workflow_id, _SEEN) if not key.startswith(f"{row.step}/"))
            marks.keep_only(row.workflow_id, _SEEN, [_SEEN + key for key in others])
        if closing.ending not in _ANNOUNCED or closing.change is None:
            return None
        said = [f'{_ANNOUNCED[closing.ending]} after "{row.title}". {row.step}: {_figures(row)}.', closing.remark]
        said += [f"To take it back: pulse undo {closing.change.ref}"] * (closing.ending == "worse")
        changes.note_act(row.workflow_id, text := " ".join(filter(None, said)), row.key)
    return text


def standing_no(workflow: Workflow, step: str, measure: Measure, now: float, edit: EditFile) -> Decision | None:
    """A no, or an undo, covers that figure of the step, and that very edit, until the file or the figure changes."""
    for row in _refused_for_todays_files(workflow):
        decision = _decision(row)
        was, is_same_figure = _edit(decision), (row.step, row.measure) == (step, measure)
        is_covered = now < NEW_FACTS * row.before if is_same_figure else was == edit.model_copy(update={"why": was.why})
        if is_covered and decision.state != "withdrawn" and decision.question.bound_to == version(workflow, was.path):
            return decision
    return None


def version(workflow: Workflow, path: str) -> str:
    return version_at(workflow.folder / path) or ""


def unseen(workflow_id: str, found: dict[Finding, float]) -> list[Finding]:
    """Those that no model has looked at with the figure as high. One that has gone is new if it comes back."""
    marks.keep_only(workflow_id, _SEEN, [_SEEN + it.key for it in found])
    seen = marks.under(workflow_id, _SEEN)
    return [it for it, now in found.items() if it.key not in seen or now >= NEW_FACTS * float(seen[it.key])]


def mark_seen(workflow_id: str, found: dict[Finding, float]) -> None:
    for finding, now in found.items():
        marks.advance(workflow_id, _SEEN + finding.key, str(now))


def _refused_for_todays_files(workflow: Workflow) -> list[Improvement]:
    """It hops along the index from file to file. The first stop has those that ended with no file noted."""
    own = col(Improvement.workflow_id) == workflow.id
    refused = select(Improvement).where(own, col(Improvement.verdict).in_(("rejected", "undone")))
    found: list[Improvement] = []
    path: str | None = ""
    with reading() as session:
        while path is not None:
            found += session.exec(refused.filter_by(path=path, version=version(workflow, path)))
            path = session.scalar(select(func.min(Improvement.path)).where(own, Improvement.path > path))
    return found


def _check(row: Improvement, change: Change, workflow: Workflow) -> Closing | None:
    earlier, later = runs_around(workflow.id, change.at, LATELY_FOR_A_SHARE)
    # Whatever its own figure says: a step can be made quick by breaking the next one.
    if fails_more(earlier, later):
        since, until = (f"{sum(it in BAD for it in runs)} of {len(runs)}" for runs in (later, earlier))
        return Closing(row, "worse", None, change, f"Since then {since} runs went wrong, against {until} before.")
    if row.step in in_use(workflow.plan):
        runs = first_times(workflow.id, row.step, change.at, MOST_LATER_RUNS)
    else:
        runs = [Timed("ok", 0) for _ in later]
    if judged := judge(cast(Measure, row.measure), row.before, row.expected, StepFigures(row.step, runs)):
        return Closing(row, *judged, change)
    if clock.now() - change.at > LONGEST_TRIAL:
        return Closing(row, "unchecked", None, change, f"It has run too seldom in {LONGEST_TRIAL.days} days.")
    return None


def _decision(row: Improvement) -> Decision:
    decision = decisions.last_with(row.workflow_id, row.key)
    assert decision, "They are written in one transaction."
    return decision


def _edit(decision: Decision) -> EditFile:
    return cast(EditFile, decision.option("approve").action)


def _change(decision: Decision) -> Change | None:
    """The write that carried out a yes."""
    if decision.state != "applied" or decision.answer != "approve" or decision.answered_at is None:
        return None
    versions = col(Change.files)[_edit(decision).path].as_string()
    found = select(Change).filter_by(workflow_id=decision.workflow_id, by_owner=False)
    since = found.where(Change.at >= decision.answered_at, col(Change.state) != "abandoned", versions.is_not(None))
    with reading() as session:
        return session.exec(since.order_by(col(Change.at), col(Change.id)).limit(1)).first()


def _state(decision: Decision, change: Change | None) -> State:
    if decision.state in ("open", "withdrawn", "failed"):
        return decision.state
    if decision.answer != "approve":
        return "rejected"
    return "undone" if change and change.state == "undone" else "approved"


def _figures(row: Improvement) -> str:
    values = {"before": row.before, "expected": row.expected, "now": row.after}
    measure = cast(Measure, row.measure)
    return ", ".join(f"{amount(measure, value)} {when}" for when, value in values.items() if value is not None)


def _view(row: Improvement) -> ImprovementView:
    decision = _decision(row)
    change = _change(decision)
    return ImprovementView(
        **row.model_dump(include={"step", "title", "at", "measure", "before", "expected", "after", "checked_at"}),
        decision=decision.ref,
        state=cast(State, row.verdict) or _state(decision, change),
        figures=_figures(row),
        note=decision.note,
        change=change.ref if change and change.state == "applied" else None,
        applied_at=change.at if change else None,
    )
