"""The run history: passes with their reviews, and runs with their steps, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import col, select

from prefect_pulse.ledger import charges, lookups, reviews, runs
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.tables import Change, Issue, Lookup, Pass, Repair, Review, Run, StepRun, WorkItem
from prefect_pulse.ledger.views.notes import NOT_SKIPPED
from prefect_pulse.policy.budget import Spend
from prefect_pulse.policy.modules import TITLES, Module

NO_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class Held:
    """A pass or a fix run."""

    row: Pass
    reviews: Sequence[Review]


@dataclass(frozen=True)
class PassRecord:
    """A pass, and what it left behind."""

    held: Held
    spend: Spend
    lookups: dict[int, list[Lookup]]
    """By review."""
    items: Sequence[WorkItem]
    runs: Sequence[Run]


def latest_passes(workflow_id: str, most: int, before: int = NO_LIMIT) -> list[Held]:
    newest = select(Pass).where(Pass.workflow_id == workflow_id, Pass.id < before).order_by(col(Pass.id).desc())
    with reading() as session:
        # One query a kind, so that each reads only the end of an index.
        found = [row for kind in ("pass", "fix") for row in session.exec(newest.filter_by(kind=kind).limit(most))]
        rows = sorted(found, key=lambda row: -row.id)[:most]
        theirs = select(Review).where(col(Review.pass_id).in_([row.id for row in rows])).order_by(col(Review.id))
        every = session.exec(theirs).all()
    return [Held(row, [review for review in every if review.pass_id == row.id]) for row in rows]


def latest_runs(workflow_id: str, most: int, before: int = NO_LIMIT) -> list[Run]:
    newest = select(Run).filter_by(workflow_id=workflow_id).order_by(col(Run.started_at).desc(), col(Run.id).desc())
    with reading() as session:
        if before != NO_LIMIT:
            start = Run.by_ref(session, str(before), workflow_id).started_at
            newest = newest.where(Run.started_at <= start, (Run.started_at < start) | (Run.id < before))
        return list(session.exec(newest.limit(most)))


def last_reviews(workflow_id: str) -> dict[Module, Review]:
    """Each module's latest review that was not skipped."""

    def newest(module: Module, status: str) -> object:
        own = select(Review.id).filter_by(workflow_id=workflow_id, module=module, status=status)
        return own.order_by(col(Review.id).desc()).limit(1).scalar_subquery()

    ids = [newest(module, status) for module in TITLES for status in NOT_SKIPPED]
    with reading() as session:
        return {
            it.module: it for it in session.exec(select(Review).where(col(Review.id).in_(ids)).order_by(col(Review.id)))
        }


def under_way(workflow_id: str) -> Held | None:
    with reading() as session:
        row = session.exec(select(Pass).filter_by(workflow_id=workflow_id, status="running")).first()
    return Held(row, reviews.of_pass(row.id)) if row else None


def pass_record(workflow_id: str, ref: str) -> PassRecord:
    with reading() as session:
        row = Pass.by_ref(session, ref, workflow_id)
        items = session.exec(select(WorkItem).filter_by(started_in=row.id)).all()
        started = session.exec(select(Run).filter_by(pass_id=row.id)).all()
    held = Held(row, reviews.of_pass(row.id))
    looked_up = {review.id: lookups.of_review(review) for review in held.reviews}
    return PassRecord(held, charges.of_pass(row.id), looked_up, items, started)


def run_with_steps(workflow_id: str, ref: str) -> tuple[Run, Sequence[StepRun]]:
    with reading() as session:
        run = Run.by_ref(session, ref, workflow_id)
    return run, runs.steps_of(run)


def issue(workflow_id: str, ref: str) -> Issue:
    with reading() as session:
        return Issue.by_ref(session, ref, workflow_id)


def change_or_repair(workflow_id: str, ref: str) -> Change | Repair:
    with reading() as session:
        return (Repair if ref.startswith(Repair.letter) else Change).by_ref(session, ref, workflow_id)
