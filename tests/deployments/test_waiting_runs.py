"""What becomes of a run that is waiting when its workflow changes pools."""

import pytest
from prefect import task
from prefect.states import Completed, Failed, Pending

from prefect_pulse.deployments import launch, pools, waiting_runs
from prefect_pulse.deployments.reconcile import register
from prefect_pulse.errors import PulseError
from prefect_pulse.workflow.deployments import RUN

pytestmark = pytest.mark.slow


@pytest.fixture
def news(make, prefect, name):
    workflow = make(id=name, pulse={"enabled": False})
    register(name)
    return workflow


def into_a_pool(name):
    pools.prepare(place := pools.Place(name, "pulse"))
    pools.assign(name, place)


def test_a_waiting_run_keeps_its_tags_and_variables_and_one_just_taken_is_not_copied(news, prefect, deployed, name):
    variables = {"env": {"REGION": "north"}}
    caller = prefect.create_task_run(task(lambda: None), flow_run_id=None, dynamic_key=name).id
    given = {"tags": ["urgent"], "job_variables": variables, "parent_task_run_id": caller}
    prefect.create_flow_run_from_deployment(deployed["run"].id, **given)

    into_a_pool(name)

    [copy] = deployed.runs("run")
    assert (copy.work_pool_name, set(copy.tags), copy.job_variables) == (name, {"pulse", "urgent"}, variables)
    assert copy.parent_task_run_id == caller
    prefect.set_flow_run_state(copy.id, Pending())
    waiting_runs.requeue(prefect, copy)
    assert [(run.id, run.state_name) for run in deployed.runs("run")] == [(copy.id, "Pending")]


def test_a_run_that_has_failed_since_it_was_seen_waiting_is_not_run_again(news, prefect, deployed):
    seen = prefect.create_flow_run_from_deployment(deployed["run"].id)
    prefect.set_flow_run_state(seen.id, Failed())

    waiting_runs.requeue(prefect, seen)

    assert [(run.id, run.state_name) for run in deployed.runs("run")] == [(seen.id, "Failed")]


def test_a_command_follows_its_run_into_a_pool_and_says_so_if_it_is_deleted(news, prefect, deployed, name, monkeypatch):
    def launch_while(happen):
        monkeypatch.setattr(launch, "_show_progress", lambda _workflow, run_id, _shown: happen(run_id))
        return launch.launch(RUN, news, workflow=name)

    def moved_and_run(_run_id):
        into_a_pool(name)
        prefect.set_flow_run_state(deployed.runs("run")[0].id, Completed(), force=True)

    monkeypatch.setattr(launch, "is_served", lambda _: True)
    monkeypatch.setattr(launch, "_is_stranded", lambda *_: False)
    monkeypatch.setattr(waiting_runs, "COPIED_WITHIN_SECONDS", 0)

    ended = launch_while(moved_and_run)

    assert [(str(run.id), run.work_pool_name) for run in deployed.runs("run")] == [(ended.flow_run_id, name)]
    with pytest.raises(PulseError, match="was deleted in Prefect"):
        launch_while(prefect.delete_flow_run)
