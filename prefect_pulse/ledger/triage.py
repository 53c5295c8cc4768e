"""Filing what went wrong under its issue, and seeing when that is over. The same fault is the same issue."""

from itertools import takewhile

from sqlmodel import col, func, select

from prefect_pulse.ledger import concerns, decisions, issues, repairs, runs
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.issues import MOST_TRIES, Ending
from prefect_pulse.ledger.tables import Concern, Issue, StepRun
from prefect_pulse.policy.concerns import gist
from prefect_pulse.policy.faults import Fault
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.policy.runs import GOOD, RunVerdict
from prefect_pulse.workflow.plan import Plan

STEADY_RUNS = 3
"""Good runs in a row that close an issue which has come back before, or which the owner was asked about."""

_MOST_COMPARED = 30


def file_bad_runs(workflow_id: str) -> None:
    with writing() as session:
        bad = session.exec(select(StepRun).filter_by(workflow_id=workflow_id, untriaged=True).order_by(col(StepRun.id)))
        for run in bad.all():
            known = _issue_of(run)
            issue = known if known and _stands(known, run) else _open(run, known)
            issue.last_step_run_id, issue.detail, run.untriaged = run.id, run.excerpt, False


def file_concern(concern: Concern) -> Issue:
    """For a lead that a model has judged to be a fault. Nothing else makes an issue of one."""
    workflow_id, title = concern.workflow_id, f'Step "{concern.step}" exited 0, but reported: {concern.text}'
    with writing():
        run = runs.last_before(workflow_id, concern.step, concern.last_seen_at)
        key, excerpt = f"{concern.step}/concern/{concern.gist}", run.excerpt if run else ""
        known = issues.with_key(workflow_id, key)
        if known and known.closed_at is None:
            return known
        issue = issues.raise_issue(workflow_id, TECHNICAL, key, concern.step, title, excerpt)
        issue.concern, issue.began_at, issue.workable = concern.text, concern.last_seen_at, True
        issue.last_step_run_id, issue.tries = run.id if run else None, issue.tries + 1
    return issue


def untriaged(workflow_id: str) -> int:
    with reading() as session:
        bad = select(func.count()).select_from(StepRun).filter_by(workflow_id=workflow_id, untriaged=True)
        return session.exec(bad).one()


def is_news(run: StepRun) -> bool:
    """False for more of a fault that waits on the owner, a model or the budget."""
    issue = _issue_of(run)
    if issue and issue.disposition is None:
        return _has_moved_on(issue, run)
    return issue is None or not _stands(issue, run)


def for_a_model(workflow_id: str, plan: Plan) -> list[Issue]:
    return [issue for issue in unsettled(workflow_id, plan) if issue.tries < MOST_TRIES]


def unsettled(workflow_id: str, plan: Plan) -> list[Issue]:
    """Newest first. Of one step's failures only the last counts, since it is the one that a trial will meet."""
    found = [it for it in issues.open_issues(workflow_id, TECHNICAL) if it.last_step_run_id]
    found.sort(key=lambda issue: issue.last_step_run_id or 0)
    latest = {(issue.step, issue.concern): issue for issue in found}.values()
    return [it for it in reversed(latest) if it.disposition is None and not recovery(it, plan)]


def went_well(issue: Issue, run: StepRun) -> bool:
    seen = concerns.last_seen(issue.workflow_id, run.step, issue.concern) if issue.concern else None
    return run.status in GOOD and (seen is None or seen < run.started_at)


def recovery(issue: Issue, plan: Plan) -> Ending | None:
    """How an issue ends, if its step has run well since it last went wrong."""
    if issue.step is None or (bad := issues.last_run(issue)) is None:
        return None
    if all(step.id != issue.step for step in plan.steps):
        return Ending(issue.id, "not_a_problem", "The step is no longer in the plan.")
    in_force = repairs.in_force(issue.workflow_id).get(issue.step)
    later = [run for run in runs.latest(issue.workflow_id, issue.step, STEADY_RUNS) if run.id > bad.id]
    later = [run for run in later if run.under_repair in (None, in_force and in_force.key)]
    good = list(takewhile(lambda run: went_well(issue, run), later))
    return _ending(issue, bad, good) if good else None


def _ending(issue: Issue, bad: StepRun, good: list[StepRun]) -> Ending | None:
    repair = next(iter(repairs.of_issue(issue, 1)), None)
    if repair and repair.state == "deployed" and good[0].started_at > repair.at:
        return Ending(issue.id, "fixed", f"{repair.summary} It has run well since you deployed that.")
    if good[0].fingerprint != bad.fingerprint or good[0].under_repair != bad.under_repair:
        return Ending(issue.id, "fixed", "The step was changed, and has run well since.")
    if not issue.reopened and not (repair and repair.state in ("proposed", "written", "deployed")):
        how = "on a retry" if good[-1].origin == "retry" else "by itself"
        return Ending(issue.id, "not_a_problem", f"It went away {how}. It opens again if it comes back.")
    if len(good) == STEADY_RUNS:
        return Ending(issue.id, "not_a_problem", f"It has not come back in {STEADY_RUNS} runs.")
    return None


def _key(run: StepRun) -> str:
    return f"{run.step}/{run.status}/{gist(run.reason)}"


def _issue_of(run: StepRun) -> Issue | None:
    """The one with the same words, or else the one that was raised at the same line of code."""
    if same := issues.with_key(run.workflow_id, _key(run)):
        return same
    fault = Fault(RunVerdict(run.status, run.reason), run.excerpt)
    if fault.crash is None:
        return None
    of_step = select(Issue).filter_by(workflow_id=run.workflow_id, step=run.step, module=TECHNICAL, concern=None)
    with reading() as session:
        earlier = session.exec(of_step.order_by(col(Issue.id).desc()).limit(_MOST_COMPARED))
        return next((it for it in earlier if it.last_step_run_id and fault.has_the_place_of(it.detail)), None)


def _stands(issue: Issue, run: StepRun) -> bool:
    """Whether it stays with the owner, or with the platform, though its step has gone wrong again."""
    if issue.disposition not in ("user_decision", "platform_owned"):
        return False
    if issue.closed_at:
        return not _has_moved_on(issue, run)
    bad, asked = issues.last_run(issue), decisions.last_with(issue.workflow_id, issue.subject)
    is_asked = asked is not None and asked.state in decisions.UNSETTLED
    is_older = any(it.on_trial and run.started_at < it.at for it in repairs.of_issue(issue, 1))
    return is_older or (is_asked and bad is not None and bad.fingerprint == run.fingerprint)


def _has_moved_on(issue: Issue, run: StepRun) -> bool:
    """Whether the step was changed, or ran well, between the issue's last bad run and this one."""
    bad = issues.last_run(issue)
    return bad is None or bad.fingerprint != run.fingerprint or runs.went_well_between(bad, run)


def _open(run: StepRun, known: Issue | None) -> Issue:
    if known and known.disposition == "user_decision":
        known.tries = 0 if known.tries >= MOST_TRIES or known.closed_at else known.tries
        if known.closed_at is None:
            issues.take_up_again(known, "The step still goes wrong.")
    if known and known.closed_at is None and (bad := issues.last_run(known)) and runs.went_well_between(bad, run):
        known.reopened += 1  # It went away and came back before anyone looked.
    is_new = known is None or known.closed_at is not None
    key, title = known.key if known else _key(run), f'Step "{run.step}" {run.reason}'
    issue = issues.raise_issue(run.workflow_id, TECHNICAL, key, run.step, title, run.excerpt)
    issue.workable, issue.began_at = True, run.ended_at if is_new else issue.began_at
    return issue
