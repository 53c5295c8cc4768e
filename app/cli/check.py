from prefect_pulse import clock
from prefect_pulse.app.cli.arguments import Dir, Json
from prefect_pulse.app.cli.terminal import show, show_json
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import workflows
from prefect_pulse.policy.redaction import Redactor
from prefect_pulse.policy.schedule import overridden_by_guards
from prefect_pulse.tasks.inspection import inspect
from prefect_pulse.tasks.sampling import read_file
from prefect_pulse.tasks.sandbox.hosts import parse
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.wording import count, listing
from prefect_pulse.workflow.codebase import Codebase
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.metric import FileSource, Metric


def check(reference: Dir, /, *, json: Json = False) -> int:
    """It runs nothing. A file that cannot be read exits 2, and a broken reference exits 1."""
    workflow = workflows.open_workflow(reference)
    found, hints = problems(workflow), _hints(workflow)
    if json:
        show_json({"problems": found, "hints": hints})
        return int(bool(found))
    for text in (*found, *(f"Note: {hint}" for hint in hints)):
        show(text, "", "  ")
    parts = {"step": len(workflow.plan.steps), "metric": len(workflow.config.metrics), "rule": len(workflow.soul.rules)}
    verdict = count(len(found), "problem") if found else "No problems"
    show(f"{verdict} in {workflow.id}: {listing([count(number, noun) for noun, number in parts.items()])}.")
    return int(bool(found))


def problems(workflow: Workflow) -> list[str]:
    breakages = [it.message for it in inspect(workflow, ask_prefect=False).breakages]
    return breakages + [problem for metric in workflow.config.metrics if (problem := source_problem(workflow, metric))]


def source_problem(workflow: Workflow, metric: Metric) -> str | None:
    """Only a file is tried, since a command or a URL may have effects."""
    try:
        if isinstance(metric.source, FileSource):
            read_file(workflow, metric, metric.source, Redactor())
    except InputError as error:
        return f'workflow.json: metric "{metric.id}": {error}'
    return None


def _hints(workflow: Workflow) -> list[str]:
    hints = []
    if undeclared := [step.id for step in workflow.plan.steps if step.effects is None]:
        hints.append(f'With no "effects" on {listing(undeclared)}, Pulse always asks before a run of its own.')
    for step in workflow.plan.steps:
        if wrong := [entry for entry in step.hosts if parse(entry) is None]:
            hints.append(f'Step "{step.id}": {listing(wrong)} under "hosts" opens nothing. Write HOST or HOST:PORT.')
        if step.deployment and not (step.source and Codebase(workflow, step).root.is_dir()):
            hints.append(f'Step "{step.id}" cannot be repaired until its "source" names the folder of its code.')
    if unset := sorted(Secrets(workflow).in_blocks):
        hints.append(f"Not in the environment or the env_file, so a Prefect Secret block is needed: {listing(unset)}.")
    if not workflow.soul.primary:
        hints.append(f'soul.md has no goal. Add one with: pulse goals {workflow.id} --goal "TEXT"')
    if not workflow.plan.steps:
        hints.append("plan.json has no step, so there is nothing to run.")
    if overridden := overridden_by_guards(workflow.config.pulse.schedule, clock.now()):
        hints.append(overridden)
    return hints
