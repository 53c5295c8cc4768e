"""Issues. The same fault, reworded or back again, is the same issue."""

from dataclasses import dataclass
from itertools import takewhile

from sqlmodel import col, func, select

from prefect_pulse import clock
from prefect_pulse.ledger import decisions, events, outbox, runs
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Disposition, Issue, StepRun
from prefect_pulse.policy.concerns import gist
from prefect_pulse.policy.modules import TECHNICAL, Module
from prefect_pulse.policy.runs import GOOD
from prefect_pulse.wording import one_line
from prefect_pulse.workflow.plan import Plan

STEADY_RUNS = 3
"""Good runs in a row that close an issue which has come back before."""


@dataclass(frozen=True)
class Ending:
    issue_id: int
    disposition: Disposition
    resolution: str


def raise_issue(workflow_id: str, module: Module, key: str, step: str | None, title: str, detail: str) -> Issue:
    """Opens the issue with this key, or opens it again."""
    with writing() as session:
        issue = session.exec(select(Issue).where(Issue.workflow_id == workflow_id, Issue.key == key)).first()
        issue = issue or Issue(workflow_id=workflow_id, module=module, key=key, step=step, title="")
        is_news = issue.id is None or issue.closed_at is not None
        if issue.closed_at:
            issue.opened_at, issue.closed_at, issue.disposition, issue.resolution = clock.now(), None, None, ""
            issue.reopened += 1
        issue.title, issue.detail = one_line(title, 300), detail
        session.add(issue)
        session.flush()
        if is_news:
            events.add(workflow_id, "pulse.issue.opened", id=issue.ref, step=step, title=issue.title)
    return issue


def triage(workflow_id: str) -> int:
    """Files each bad run under its issue, and returns how many there were."""
    with writing() as session:
        bad = session.exec(select(StepRun).filter_by(workflow_id=workflow_id, untriaged=True).order_by(col(StepRun.id)))
        runs = bad.all()
        for run in runs:
            key, title = f"{run.step}/{run.status}/{gist(run.reason)}", f'Step "{run.step}" {run.reason}'
            issue = raise_issue(workflow_id, TECHNICAL, key, run.step, title, run.excerpt)
            issue.last_step_run_id, issue.workable, run.untriaged = run.id, True, False
    return len(runs)


def untriaged(workflow_id: str) -> int:
    with reading() as session:
        bad = select(func.count()).select_from(StepRun).filter_by(workflow_id=workflow_id, untriaged=True)
        return session.exec(bad).one()


def note(issue: Issue, resolution: str) -> None:
    with writing() as session:
        session.get_one(Issue, issue.id).resolution = resolution


def set_aside(issue: Issue, resolution: str) -> None:
    """Leaves an issue open, with nothing more to try until its step goes wrong again."""
    with writing() as session:
        row = session.get_one(Issue, issue.id)
        row.workable, row.resolution = False, resolution


def close(ending: Ending) -> None:
    with writing() as session:
        issue = session.get_one(Issue, ending.issue_id)
        issue.closed_at, issue.workable = clock.now(), False
        issue.disposition, issue.resolution = ending.disposition, ending.resolution
        events.add(issue.workflow_id, "pulse.issue.closed", id=issue.ref, disposition=ending.disposition)
        outbox.clear_alarm(issue.workflow_id, issue.subject)
        decisions.withdraw(issue.workflow_id, issue.subject, "Its issue is closed.")


def get(ref: str) -> Issue:
    with reading() as session:
        return Issue.by_ref(session, ref)


def open_issues(workflow_id: str, module: Module | None = None) -> list[Issue]:
    found = select(Issue).where(Issue.workflow_id == workflow_id, col(Issue.closed_at).is_(None))
    with reading() as session:
        return [issue for issue in session.exec(found.order_by(col(Issue.id))) if module in (None, issue.module)]


def closed_issues(workflow_id: str, most: int) -> list[Issue]:
    found = select(Issue).where(Issue.workflow_id == workflow_id, col(Issue.closed_at).is_not(None))
    with reading() as session:
        return list(session.exec(found.order_by(col(Issue.closed_at).desc()).limit(most)))


def recovery(issue: Issue, plan: Plan) -> Ending | None:
    """How an issue ends, if its step has run well since it last went wrong."""
    if issue.step is None or issue.last_step_run_id is None:
        return None
    if all(step.id != issue.step for step in plan.steps):
        return Ending(issue.id, "not_a_problem", "The step is no longer in the plan.")
    with reading() as session:
        bad = session.get_one(StepRun, issue.last_step_run_id)
    later = [run for run in runs.latest(issue.workflow_id, issue.step, STEADY_RUNS) if run.id > bad.id]
    good = list(takewhile(lambda run: run.status in GOOD, later))
    if good and good[0].fingerprint != bad.fingerprint:
        return Ending(issue.id, "fixed", "The step was changed, and has run well since.")
    if good and not issue.reopened:
        how = "on a retry" if good[-1].origin == "retry" else "by itself"
        return Ending(issue.id, "not_a_problem", f"It went away {how}. It opens again if it comes back.")
    if len(good) == STEADY_RUNS:
        return Ending(issue.id, "not_a_problem", f"It has not come back in {STEADY_RUNS} runs.")
    return None
