"""A normal run: the steps of a route, in order."""

from contextlib import ExitStack

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import State, StateType
from prefect.runtime import flow_run
from prefect.states import Cancelled, Completed

from prefect_pulse import clock, errors
from prefect_pulse.flows.catch_up import catch_up
from prefect_pulse.ledger import decisions, leases, recovery, repairs, rule_tests, runs, schedules, shapes, workflows
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.runs import StepResult
from prefect_pulse.ledger.tables import Repair, Run, StepRun
from prefect_pulse.policy.permissions import check_parameters
from prefect_pulse.policy.runs import BAD, Status
from prefect_pulse.tasks import files
from prefect_pulse.tasks.after_run import follow, keep_a_backup
from prefect_pulse.tasks.inspection import fingerprint
from prefect_pulse.tasks.liveness import alive, stop_if_cancelled, was_stopped
from prefect_pulse.tasks.progress import log, say
from prefect_pulse.tasks.repair import in_use
from prefect_pulse.tasks.sandbox.isolation import why_unavailable
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.tasks.steps.readiness import held_back
from prefect_pulse.tasks.steps.setting import Setting
from prefect_pulse.tasks.steps.step import perform
from prefect_pulse.workflow.deployments import RUN
from prefect_pulse.workflow.plan import Parameters, Step


def _name() -> str:
    given = flow_run.get_parameters()
    return f"{given['workflow']}: {given.get('schedule') or given.get('step') or given.get('route') or 'run'}"


@flow(name=RUN, flow_run_name=_name, persist_result=False)
def workflow_run(
    workflow: str,
    route: str | None = None,
    step: str | None = None,
    params: Parameters | None = None,
    schedule: str | None = None,
) -> State[None]:
    """Runs a route of a workflow, or one step.

    Args:
        workflow: The workflow's id.
        route: Needed when the plan has several.
        step: Run this step alone.
        params: Values for parameters that the steps declare.
        schedule: Run for this schedule of workflow.json, if one of its times is due.
    """
    if schedule and leases.stays_held(leases.folder_lease(workflow)):
        return Completed(
            name="Skipped", message="Another run has the folder. The schedule's latest time runs after it."
        )
    with alive() as flow_run_id, ExitStack() as turn:
        folder = turn.enter_context(files.turn_on(workflow))
        recovery.sweep(workflow)
        loaded = workflows.open_by_id(workflow)  # as it stands now that this run has its turn
        timed = loaded.config.schedule(schedule) if schedule else None
        if timed and (held := catch_up(loaded, timed)):
            return Completed(name="Skipped", message=held)
        route = timed.route if timed else route
        steps = loaded.plan.steps_of(route, step)
        check_parameters(steps, params or {})
        run = Run(workflow_id=workflow, origin="owner", route=route, holder=folder.holder, flow_run_id=flow_run_id)
        test = None if step else rule_tests.under_way(loaded, route)
        given, variants = (test.params | (params or {}), {test.rule: test.wording}) if test else (params or {}, {})
        if test:
            say(f"Test run {test.runs - test.runs_left + 1} of {test.runs}: {test.wording}")
        run.had_params = bool(given)
        if not step:
            decisions.withdraw(workflow, decisions.THE_REST, "The workflow has run again.")
        with writing():  # Together, so that no kill can use up a schedule's time and leave no run to show for it.
            if timed and not schedules.claim(loaded, timed, clock.now()):
                return Completed(name="Skipped", message="Its latest time has been dealt with.")
            runs.start(run)
        try:
            run = run_steps(steps, Setting(loaded, run, folder.path, Secrets(loaded), given, variants))
        except errors.Cancelled:
            return Cancelled(message=f"Run {run.ref} was cancelled.")
        if test and run.status in BAD:
            rule_tests.abandon(test, f"Run {run.ref} went wrong under it.")
        elif test and run.status == "ok":
            rule_tests.count_run(loaded, test)
        if timed is None or timed.pulse_mode == "basic":
            follow(loaded, run)
            turn.close()
            keep_a_backup(loaded)
    return _state(run.status, f"Run {run.ref}: {run.status}.")


def run_steps(steps: list[Step], setting: Setting) -> Run:
    """A failed step ends the run. A hollow one holds back only the steps that need its outputs."""
    so_far: dict[str, StepRun] = {}

    # It takes only a name, since Prefect walks through a task's arguments on every call.
    @task(name="step", task_run_name="{name}", cache_policy=NO_CACHE, persist_result=False)
    def run_step(name: str) -> State[None]:
        so_far[name] = row = _run_step(setting.workflow.plan.step(name), setting, so_far)
        return _state(row.status, row.reason)

    try:
        for step in steps:
            stop_if_cancelled()
            so_far.pop(step.id, None)
            state = run_step(step.id, return_state=True)
            if step.id not in so_far:
                state.result()  # raises whatever cut it off
            if so_far[step.id].status == "failed":
                runs.note_unreached(setting.run, [later.id for later in steps[steps.index(step) + 1 :]])
                break
    except BaseException as error:
        runs.finish(setting.run, cut_off="cancelled" if was_stopped(error) else "lost")
        raise
    return runs.finish(setting.run)


def _run_step(step: Step, setting: Setting, so_far: dict[str, StepRun]) -> StepRun:
    workflow, repair = setting.workflow, _repair_of(step, setting)
    row = runs.start_step(setting.run, step.id, fingerprint(workflow, step), repair.key if repair else None)
    if verdict := held_back(step, setting, so_far):
        return runs.finish_step(workflow, row, StepResult(verdict))
    say(f"Running {step.id}{f', with repair {repair.ref} in the sandbox' if repair else ''}…")
    result = perform(step, setting, repair.patch if repair else None)
    log(result.excerpt)
    row = runs.finish_step(workflow, row, result)
    if row.origin != "extra":
        in_use.judge_by_runs(workflow.id)
        shapes.remember(row, result)
    return row


def _repair_of(step: Step, setting: Setting) -> Repair | None:
    """Where there is no sandbox, a repair in force is never run. The owner's own code is."""
    repairs.drop_outdated(setting.workflow)
    repair = repairs.in_force(setting.workflow.id).get(step.id)
    if repair and (no_sandbox := why_unavailable()):
        say(f"Repair {repair.ref} is not used. {no_sandbox}")
        return None
    return repair


def _state(status: Status, message: str) -> State[None]:
    """Prefect shows the same word as Pulse does."""
    kind = StateType.FAILED if status in BAD else StateType.COMPLETED
    return State(type=kind, name="Completed" if status == "ok" else status.title(), message=message)
