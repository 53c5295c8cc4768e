"""Passes: what the Gate is told, what it decided, and how each ended."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlmodel import col, select

from prefect_pulse import clock
from prefect_pulse.ledger import (
    concerns,
    decisions,
    events,
    improvements,
    issues,
    news,
    reviews,
    runs,
    timer,
    triage,
    work_items,
)
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Pass, PassStatus, Review
from prefect_pulse.policy.drift import ROUTES
from prefect_pulse.policy.gate import Due, NewEvidence
from prefect_pulse.policy.modules import ARCHITECTURE, DRIFT, TITLES, Module
from prefect_pulse.policy.schedule import Outlook
from prefect_pulse.wording import count, listing
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.pulse_block import PassSchedule


def start_if_due(row: Pass, settings: PassSchedule, now: datetime) -> Pass | None:
    """An automatic pass. Of all the flow runs that arrive for one time, the first moves the timer on."""
    with writing():
        row.scheduled_for = timer.due_for(row.workflow_id, settings, now)
        return start(row, settings) if row.scheduled_for else None


def start(row: Pass, settings: PassSchedule, whole: bool = True) -> Pass:
    """Sets the next time at once, as if this pass had failed, so that even a killed pass leaves one."""
    with writing() as session:
        if whole:
            timer.clear_early(row.workflow_id)
        row.started_at = clock.now()
        session.add(row)
        session.flush()
        timer.choose(row.workflow_id, settings, Outlook(broken=True))
    return row


def evidence(workflow: Workflow, stale_steps: Sequence[str], has_model: bool) -> NewEvidence:
    workflow_id, still_open = workflow.id, issues.open_issues(workflow.id)
    drifting = [issue.step or ROUTES for issue in still_open if issue.module == DRIFT]
    reviewed = reviews.last_completed(workflow_id, ARCHITECTURE)
    reviewed_at = reviewed.started_at if reviewed else None
    waited = {issue.id for issue in triage.for_a_model(workflow_id, workflow.plan)} if has_model else set()
    return NewEvidence(
        stale_steps=list(dict.fromkeys([*stale_steps, *drifting])),
        news=[item.subject for item in news.unread(workflow_id, by_model=has_model)],
        items_to_check=len(work_items.to_check(workflow_id, workflow.today())),
        last_architecture_review=reviewed_at,
        new_runs=runs.any_since(workflow_id, reviewed_at),
        improvements_to_check=improvements.to_check(workflow),
        bad_runs=triage.untriaged(workflow_id),
        new_concerns=sum(not concern.judged for concern in concerns.leads(workflow_id)),
        workable_issues=sum(
            it.workable or it.id in waited or bool(triage.recovery(it, workflow.plan)) for it in still_open
        ),
        unapplied_answers=len(decisions.in_state(workflow_id, "answered", "unapplied")),
    )


def record_gate(row: Pass, verdicts: Mapping[Module, Due]) -> None:
    with writing() as session:
        for module, verdict in verdicts.items():
            review = Review(workflow_id=row.workflow_id, pass_id=row.id, module=module, due_reason=verdict.reason)
            review.status, review.reason = ("due", "") if verdict.due else ("skipped", verdict.reason)
            session.add(review)


def finish(row: Pass, settings: PassSchedule, outlook: Outlook) -> Pass:
    with writing() as session:
        row = session.get_one(Pass, row.id)
        shortfalls = shortfalls_of(row)
        _end(row, "partial" if shortfalls else "completed", f"{listing(shortfalls)}." if shortfalls else "")
        if row.kind == "pass":
            timer.choose(row.workflow_id, settings, outlook)
    return row


def shortfalls_of(row: Pass) -> list[str]:
    """What keeps a pass from being complete."""
    unfinished = [review for review in reviews.of_pass(row.id) if review.status not in ("completed", "skipped")]
    found = [f"{TITLES[review.module]} did not finish" for review in unfinished]
    if still_open := [it for it in issues.open_issues(row.workflow_id) if it.disposition != "user_decision"]:
        found.append(f"{count(len(still_open), 'issue')} {'is' if len(still_open) == 1 else 'are'} open")
    return found


def fail(row: Pass, reason: str) -> None:
    """Its unfinished modules keep their evidence, and are due again."""
    with writing() as session:
        row = session.get_one(Pass, row.id)
        _end(row, "failed", reason)
        for review in reviews.of_pass(row.id):
            reviews.give_up(review, "incomplete", "The pass ended before this module did.")


def get(pass_id: int) -> Pass:
    with reading() as session:
        return session.get_one(Pass, pass_id)


def last(workflow_id: str) -> Pass | None:
    with reading() as session:
        return session.exec(
            select(Pass).filter_by(workflow_id=workflow_id, kind="pass").order_by(col(Pass.id).desc()).limit(1)
        ).first()


def of_flow_run(flow_run_id: str) -> Pass | None:
    with reading() as session:
        return session.exec(select(Pass).where(Pass.flow_run_id == flow_run_id)).first()


def _end(row: Pass, status: PassStatus, reason: str) -> None:
    row.status, row.reason, row.ended_at = status, reason, clock.now()
    events.add(
        row.workflow_id, "pulse.fix.ended" if row.kind == "fix" else "pulse.pass.ended", id=row.ref, status=status
    )
