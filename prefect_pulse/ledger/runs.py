"""Runs, and the runs of their steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from sqlmodel import col, func, select
from sqlmodel.sql.expression import SelectOfScalar

from prefect_pulse import clock
from prefect_pulse.errors import InputError, PulseError
from prefect_pulse.ledger import concerns, events, news, observations
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Run, StepRun
from prefect_pulse.metrics.observation import Labels, Observation
from prefect_pulse.policy.runs import BAD, GOOD, NORMAL, RunVerdict, Status, run_status
from prefect_pulse.policy.shapes import Shape
from prefect_pulse.workflow.folder import Workflow


@dataclass(frozen=True)
class Measurement:
    metric: str
    value: float
    labels: Labels = ()
    adds: bool = False


@dataclass(frozen=True)
class StepResult:
    verdict: RunVerdict
    excerpt: str = ""
    concerns: Sequence[str] = ()
    measurements: Sequence[Measurement] = ()
    seconds: float | None = None
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    """Of what it wrote, whether or not it went well."""
    obstacles: Sequence[str] = ()
    """For a patched step, whatever would have gone another way in the folder than it did in a copy."""


def start(run: Run) -> Run:
    with writing() as session:
        session.add(run)
    return run


def start_step(run: Run, step: str, fingerprint: str, under_repair: str | None = None) -> StepRun:
    with writing() as session:
        if session.get_one(Run, run.id).status != "running":
            raise PulseError(f"Run {run.ref} was given up as lost, so it starts no more steps.")
        row = StepRun(workflow_id=run.workflow_id, run_id=run.id, origin=run.origin, step=step, fingerprint=fingerprint)
        row.under_repair = under_repair
        session.add(row)
    return row


def finish_step(workflow: Workflow, step_run: StepRun, result: StepResult) -> StepRun:
    with writing() as session:
        row = session.get_one(StepRun, step_run.id)
        _end_step(row, result.verdict)
        row.excerpt, row.seconds = result.excerpt, result.seconds
        if row.origin != "extra":
            # The run that a retry stands in for may have counted already.
            problems = record_measurements(
                workflow, [it for it in result.measurements if row.origin in NORMAL or not it.adds]
            )
            concerns.report(workflow.id, row.step, [*result.concerns, *problems])
    return row


def finish(run: Run, cut_off: Literal["lost", "cancelled"] | None = None) -> Run:
    with writing() as session:
        row, steps = session.get_one(Run, run.id), steps_of(run)
        for step in (step for step in steps if step.status == "running"):
            _end_step(
                step,
                RunVerdict("cancelled", "was cancelled")
                if cut_off == "cancelled"
                else RunVerdict("lost", "was lost: its process died"),
            )
        row.status, row.ended_at = cut_off or run_status(step.status for step in steps), clock.now()
        if row.origin in NORMAL and row.status not in ("quiet", "cancelled"):
            ending: events.Name = "pulse.run.failed" if row.status in BAD else "pulse.run.completed"
            events.add(row.workflow_id, ending, id=row.ref, status=row.status)
            trouble = [f"{step.step} {step.reason}" for step in steps if step.status in BAD]
            text = "; ".join([f"Run {row.ref}: {row.status}", *trouble[:1]])
            news.tell(row.workflow_id, f"a {'good' if row.status == 'ok' else row.status} run", f"{text}.")
    return row


def record_whole(workflow: Workflow, step: str, fingerprint: str, result: StepResult, seen: Run | None = None) -> Run:
    """A run of one step that happened elsewhere: just now, or as `seen` says."""
    with writing() as session:
        run = start(seen or Run(workflow_id=workflow.id, origin="elsewhere"))
        session.flush()
        step_run = start_step(run, step, fingerprint)
        step_run.started_at = run.started_at
        session.flush()
        finish_step(workflow, step_run, result)
        return finish(run)


def note_unreached(run: Run, steps: list[str]) -> None:
    with writing() as session:
        session.get_one(Run, run.id).later_steps = steps


def of_step(step_run: StepRun) -> Run:
    with reading() as session:
        return session.get_one(Run, step_run.run_id)


def steps_of(run: Run) -> list[StepRun]:
    with reading() as session:
        return list(session.exec(select(StepRun).where(StepRun.run_id == run.id).order_by(col(StepRun.id))))


def get(workflow_id: str, ref: str) -> Run:
    with reading() as session:
        return Run.by_ref(session, ref, workflow_id)


def last(workflow_id: str) -> Run | None:
    found = select(Run).where(Run.workflow_id == workflow_id, col(Run.origin).in_(NORMAL))
    with reading() as session:
        return session.exec(found.order_by(col(Run.started_at).desc()).limit(1)).first()


def of_flow_run(workflow_id: str, flow_run_id: str) -> Run | None:
    with reading() as session:
        found = session.exec(select(Run).where(Run.flow_run_id == flow_run_id))
        return next((run for run in found if run.workflow_id == workflow_id), None)


def latest(workflow_id: str, step: str, most: int = 1, status: Status | None = None) -> list[StepRun]:
    """A step's last finished runs in the folder itself, newest first."""
    found = _in_folder(workflow_id, step).where(StepRun.status == status if status else StepRun.status != "running")
    with reading() as session:
        return list(session.exec(found.order_by(col(StepRun.id).desc()).limit(most)))


def last_before(workflow_id: str, step: str, at: datetime) -> StepRun | None:
    found = _in_folder(workflow_id, step).where(StepRun.started_at <= at)
    with reading() as session:
        return session.exec(found.order_by(col(StepRun.started_at).desc(), col(StepRun.id).desc()).limit(1)).first()


def went_well_between(one: StepRun, later: StepRun) -> bool:
    between = (StepRun.id > one.id, StepRun.id < later.id, col(StepRun.status).in_(GOOD))
    with reading() as session:
        return session.exec(_in_folder(one.workflow_id, one.step).where(*between).limit(1)).first() is not None


def mark_triaged(step_run: StepRun) -> None:
    with writing() as session:
        session.get_one(StepRun, step_run.id).untriaged = False


def productive_at(workflow_id: str, step: str) -> datetime:
    """When a step last delivered its outputs, or else when it first ran."""
    with reading() as session:
        first = _in_folder(workflow_id, step).order_by(col(StepRun.id)).limit(1)
        found = latest(workflow_id, step, status="ok") or session.exec(first).all()
    return found[0].started_at if found else clock.now()


def endings(workflow_id: str, most: int) -> list[tuple[datetime, bool]]:
    """When each of the latest normal runs started, and whether it went well. Oldest first."""
    ended = select(Run.started_at, Run.status).where(
        Run.workflow_id == workflow_id, col(Run.origin).in_(NORMAL), col(Run.status).not_in(("running", "cancelled"))
    )
    with reading() as session:
        rows = session.exec(ended.order_by(col(Run.started_at).desc()).limit(most)).all()
    return [(at, status in GOOD) for at, status in reversed(rows)]


def any_since(workflow_id: str, since: datetime | None) -> bool:
    found = select(Run.id).where(Run.workflow_id == workflow_id, col(Run.origin).in_(NORMAL))
    with reading() as session:
        return session.exec((found.where(Run.started_at > since) if since else found).limit(1)).first() is not None


def steps_run_in(pass_id: int) -> int:
    with reading() as session:
        return session.exec(select(func.count()).select_from(StepRun).join(Run).where(Run.pass_id == pass_id)).one()


def _in_folder(workflow_id: str, step: str) -> SelectOfScalar[StepRun]:
    return select(StepRun).where(StepRun.workflow_id == workflow_id, StepRun.step == step, StepRun.origin != "extra")


def _end_step(row: StepRun, verdict: RunVerdict) -> None:
    row.status, row.reason, row.ended_at = verdict.status, verdict.reason, clock.now()
    row.untriaged = row.origin in NORMAL and row.status in BAD


def record_measurements(workflow: Workflow, measurements: Sequence[Measurement]) -> list[str]:
    """Records each as today's value, and says which could not be."""
    problems = []
    for measured in measurements:
        observation = Observation(workflow.today(), measured.value, measured.labels)
        try:
            observations.record(workflow.id, workflow.config.metric(measured.metric), observation, measured.adds)
        except InputError as error:
            problems.append(f"A METRIC line was not recorded. {error}")
    return problems
