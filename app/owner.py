"""What an owner can do. Every way in calls these; each checks its input before it starts anything."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import BinaryIO

from prefect_pulse.deployments.connection import connected
from prefect_pulse.deployments.launch import launch
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import changes, decisions, passes, runs, workflows
from prefect_pulse.ledger.tables import Change, Decision, Pass, Run
from prefect_pulse.policy.actions import SetRule
from prefect_pulse.policy.modules import Module
from prefect_pulse.policy.permissions import check_parameters
from prefect_pulse.policy.runs import Verdict
from prefect_pulse.tasks import edits, files
from prefect_pulse.tasks.inspection import fingerprint
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.tasks.steps.evidence import Evidence
from prefect_pulse.tasks.steps.process import describe_exit
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.plan import Parameters


def run(workflow: Workflow, route: str | None = None, step: str | None = None, params: Parameters | None = None) -> Run:
    check_parameters(workflow.plan.steps_of(route, step), list(params or {}))
    return runs.of_flow_run(launch("workflow_run", workflow=workflow.id, route=route, step=step, params=params))


def run_now(workflow: Workflow, module: Module | None = None) -> Pass:
    if not workflow.config.pulse.enabled:
        raise InputError('workflow.json: Pulse is off. Set "enabled" to true under "pulse" to run a pass.')
    return passes.of_flow_run(launch("pulse_pass", workflow=workflow.id, module=module))


def record(workflow: Workflow, step_id: str, exit_code: int, log: BinaryIO | None) -> Run:
    """A run that happened elsewhere. Its outputs cannot be seen from here, so only its exit code and log count."""
    step, secrets = workflow.plan.step(step_id), Secrets(workflow)
    with _knowing(secrets):
        evidence = Evidence(secrets.redact)
        while log and (piece := log.read(1 << 20)):
            evidence.feed(piece)
        evidence.close()
        trouble = describe_exit(exit_code)
        result = evidence.result(evidence.explain(trouble) if trouble else Verdict("ok"))
    return runs.record_whole(workflow, step.id, fingerprint(workflow, step), result)


def answer(ref: str, option: str, note: str | None = None) -> Decision:
    """Writes the answer in the ledger first, so that it is not lost if applying it is cut off."""
    decision = decisions.get(ref)
    workflow = workflows.open_by_id(decision.workflow_id)
    secrets = Secrets(workflow)
    with connected():
        note = secrets.redact(note.encode(errors="replace").decode()) if note else None
        action = decision.option(option).action
        if decision.state == "open" and isinstance(action, SetRule) and action.how == "reword" and note:
            edits.edited_soul(workflow, action.with_note(note))  # refuses wording that could not be saved
        decisions.answer(ref, option, note)
        launch("apply_answer", decision=decision.ref)
    return decisions.get(ref)


def undo(ref: str, force: bool = False) -> Change:
    """Works even when the change has left the workflow's files unreadable."""
    workflow_id = changes.get(ref).workflow_id
    with files.turn_on(workflow_id, Path(workflows.registration(workflow_id).folder)) as folder:
        return folder.undo(ref, force)


def _knowing(secrets: Secrets) -> AbstractContextManager[None]:
    """A secret can be hidden only if it is known, and some may be in Prefect's blocks."""
    return connected() if secrets.in_blocks else nullcontext()
