"""What an owner can do. Every way in calls these; each checks its input before it starts anything."""

from collections.abc import Callable
from typing import BinaryIO, NoReturn

from prefect_pulse.app import background
from prefect_pulse.app.amending import Amendment
from prefect_pulse.app.answering import see_applied, write_answer
from prefect_pulse.app.redacting import redactor
from prefect_pulse.deployments.connection import connected
from prefect_pulse.deployments.launch import Ended, launch
from prefect_pulse.errors import InputError, PulseError, Refused
from prefect_pulse.ledger import decisions, feedback, leases, passes, recovery, runs, serving, timer, workflows
from prefect_pulse.ledger.tables import Decision, Pass, Run
from prefect_pulse.policy.modules import Module
from prefect_pulse.policy.permissions import check_parameters
from prefect_pulse.policy.redaction import Redactor
from prefect_pulse.policy.schedule import NextPulse
from prefect_pulse.tasks.after_run import follow
from prefect_pulse.tasks.inspection import fingerprint
from prefect_pulse.tasks.notify import deliver
from prefect_pulse.tasks.process import describe_exit
from prefect_pulse.tasks.steps.evidence import Evidence
from prefect_pulse.workflow.deployments import FIX, PASS, RUN
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.plan import Parameters


def run(workflow: Workflow, route: str | None = None, step: str | None = None, params: Parameters | None = None) -> Run:
    check_parameters(workflow.plan.steps_of(route, step), params or {})
    if (given := " ".join(f"{name}={value}" for name, value in (params or {}).items())) != Redactor()(given):
        raise InputError('A parameter looks like a credential, and Prefect would store it. Use "secrets" for it.')
    ended = launch(RUN, workflow, workflow=workflow.id, route=route, step=step, params=params)
    recovery.sweep(workflow.id)
    return runs.of_flow_run(workflow.id, ended.flow_run_id) or _never_started(ended)


def run_now(workflow: Workflow, module: Module | None = None) -> Pass:
    _require_enabled(workflow)
    ended = launch(PASS, workflow, workflow=workflow.id, module=module)
    recovery.sweep(workflow.id)
    return passes.of_flow_run(ended.flow_run_id) or _never_started(ended)


def fix(workflow: Workflow) -> Pass | str:
    """The fix run, or why none started."""
    _require_enabled(workflow)
    ended = launch(FIX, workflow, workflow=workflow.id)
    recovery.sweep(workflow.id)
    if ended.name in ("Skipped", "Deferred"):
        return ended.message
    return passes.of_flow_run(ended.flow_run_id) or _never_started(ended)


def start_pass(workflow: Workflow, module: Module | None = None) -> None:
    """Run now, without waiting. The ledger shows how it goes."""
    _start_review(workflow, lambda: run_now(workflow, module))


def start_fix(workflow: Workflow) -> None:
    """A fix run, without waiting. An early one is put off to its slot."""
    _start_review(workflow, lambda: fix(workflow))


def request_pass(workflow: Workflow, reason: str) -> NextPulse:
    """A fast request. It pulls the next pass earlier, within the daily guard."""
    _require_enabled(workflow)
    with redactor(workflow) as redact:
        timer.request_early(workflow.id, redact(reason))
    return timer.next_pulse(workflow.id, workflow.config.pulse.schedule)


def is_reviewing(workflow_id: str) -> bool:
    """Whether a pass or a fix run is under way, or has been started from here and has yet to begin."""
    lease = leases.review_lease(workflow_id)
    return background.is_under_way(lease) or leases.live(lease) is not None


def record(workflow: Workflow, step_id: str, exit_code: int, log: BinaryIO | None) -> Run:
    """A run that happened elsewhere. Its outputs cannot be seen from here, so only its exit code and log count."""
    step = workflow.plan.step(step_id)
    with redactor(workflow) as redact:
        evidence = Evidence(redact)
        while log and (piece := log.read(1 << 20)):
            evidence.feed(piece)
        evidence.close()
        result = evidence.result_of_exit(describe_exit(exit_code))
        recorded = runs.record_whole(workflow, step.id, fingerprint(workflow, step), result)
        follow(workflow, recorded)
        if serving.is_left_to_commands():
            deliver()
    return recorded


def answer(ref: str, option: str, note: str | None = None, amendment: Amendment | None = None) -> Decision:
    """Writes the answer in the ledger first, so that it is not lost if applying it is cut off."""
    decision = decisions.get(ref)
    workflow = workflows.open_by_id(decision.workflow_id)
    with connected():
        write_answer(decision, workflow, option, note, amendment)
        see_applied(decision.ref, workflow)
    return decisions.get(ref)


def start_answer(ref: str, option: str, note: str | None = None, amendment: Amendment | None = None) -> Decision:
    """Returns once the answer is in the ledger. The decision's state shows when it has been applied."""
    decision = decisions.get(ref)
    workflow = workflows.open_by_id(decision.workflow_id)
    if amendment:
        require_free_folder(workflow.id)
    with connected():
        answered = write_answer(decision, workflow, option, note, amendment)
        background.start(f"answer/{decision.ref}", lambda: see_applied(decision.ref, workflow))
    return answered


def require_free_folder(workflow_id: str) -> None:
    """For a caller that cannot wait out a long run, as a command does."""
    if leases.stays_held(leases.folder_lease(workflow_id)):
        raise Refused("A run is using the workflow's folder, so nothing was changed. Try again when it has ended.")


def forget(workflow_id: str) -> None:
    """Its files are not touched, and its history stays in the ledger for the day it is used again."""
    workflows.forget(workflow_id)
    with connected():
        from prefect_pulse.deployments.deploy import undeploy

        undeploy(workflow_id)


def give_feedback(workflow: Workflow, text: str) -> None:
    with redactor(workflow) as redact:
        feedback.give(workflow.id, redact(text))


def _start_review(workflow: Workflow, review: Callable[[], object]) -> None:
    _require_enabled(workflow)
    if is_reviewing(workflow.id) or not background.start(leases.review_lease(workflow.id), review):
        raise Refused("Pulse is looking at this workflow already. Try again when it has finished.")


def _require_enabled(workflow: Workflow) -> None:
    if not workflow.config.pulse.enabled:
        raise InputError('workflow.json: Pulse is off. Set "enabled" to true under "pulse" to turn it on.')


def _never_started(ended: Ended) -> NoReturn:
    raise PulseError(f"It did not start ({ended.name}). {ended.message}")
