"""What a service does for its workflows between flow runs, against a real Prefect server."""

from datetime import timedelta

import pytest
import time_machine
from prefect import flow
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.filters import ArtifactFilter
from prefect.states import Cancelled, Completed, Crashed, Pending, Running

from prefect_pulse import clock
from prefect_pulse.deployments import pools, rounds
from prefect_pulse.deployments.fleet import Fleet
from prefect_pulse.deployments.reconcile import reconcile, register
from prefect_pulse.flows.apply_answer import apply_answer
from prefect_pulse.flows.pulse_pass import pulse_pass
from prefect_pulse.ledger import changes, decisions, leases, outbox, runs, timer, whereabouts
from prefect_pulse.ledger.database import Unavailable
from prefect_pulse.ledger.tables import Change
from prefect_pulse.tasks.liveness import STARTING
from prefect_pulse.tasks.prefect_api import flow_runs, with_subflows
from prefect_pulse.tasks.tidying import tidy_up
from prefect_pulse.tasks.timer import sync_timer
from tests.deployments.test_serve import FAILS, overdue

pytestmark = pytest.mark.slow


def one_round(fleet):
    for workflow_id in fleet.edited():
        fleet.take_up(workflow_id)
    chosen = fleet.to_reconcile()
    for workflow_id in chosen:
        fleet.reconcile(workflow_id)
    return chosen


@pytest.fixture
def at_rest(prefect, monkeypatch):
    """A fleet that has settled, and that looks at no workflow merely because its turn has come."""
    monkeypatch.setattr(rounds, "IN_TURN", 0)

    def settle():
        fleet = Fleet()
        one_round(fleet), one_round(fleet)
        assert one_round(fleet) == []
        return fleet

    return settle


def test_a_workflow_at_rest_is_looked_at_when_a_step_is_overdue(make, at_rest, name):
    make([{"id": "work", "run": "true", "expect_every": "10m"}], id=name, pulse={"enabled": False})
    fleet = at_rest()

    with time_machine.travel(clock.now() + timedelta(minutes=20)):
        one_round(fleet)

    assert [run.status for run in runs.latest(name, "work")] == ["missed"]


def test_a_time_whose_flow_run_was_lost_is_made_up_for_a_workflow_at_rest(make, at_rest, prefect, deployed, name):
    make(id=name, schedules=[{"id": "daily", "cron": f"0 {(clock.now().hour + 3) % 24} * * *"}])
    fleet = at_rest()
    lost = deployed.runs("run")[0]
    prefect.delete_flow_run(lost.id)

    with time_machine.travel(lost.expected_start_time.timestamp() + 120):
        one_round(fleet)

    # To the server that time is still to come, so now and then its own scheduler gets there first.
    due = [
        run for run in deployed.runs("run") if run.expected_start_time < lost.expected_start_time + timedelta(hours=1)
    ]
    assert {run.parameters["schedule"] for run in due} == {"daily"}
    assert {run.name for run in due if not run.auto_scheduled} <= {f"{name}: daily"}


def test_a_run_of_a_watched_deployment_is_collected_for_a_workflow_at_rest(make, at_rest, prefect, name):
    theirs = prefect.create_deployment(prefect.create_flow_from_name(name), name="nightly")
    make([{"id": "load", "deployment": f"{name}/nightly"}], id=name)
    fleet = at_rest()
    run = prefect.create_flow_run_from_deployment(theirs, state=Running())
    prefect.set_flow_run_state(run.id, Completed())

    assert one_round(fleet) == [name]
    assert runs.last(name).flow_run_id == str(run.id)


def test_a_run_that_no_worker_takes_raises_one_alarm_until_it_is_taken(make, at_rest, prefect, deployed, name):
    make(id=name, pulse={"enabled": False})
    pools.prepare(place := pools.Place(name, "berlin"))
    pools.assign(name, place)
    fleet = at_rest()
    waiting = prefect.create_flow_run_from_deployment(deployed["run"].id)

    def alarms_after(minutes):
        with time_machine.travel(clock.now() + timedelta(minutes=minutes)):
            one_round(fleet)
        return outbox.alarms(name)

    assert alarms_after(14) == []
    [alarm] = alarms_after(16)
    assert f"berlin-runs of the work pool {name}" in alarm.title
    assert [it.id for it in alarms_after(17)] == [alarm.id]
    prefect.set_flow_run_state(waiting.id, Pending())
    assert alarms_after(18) == []


def test_flow_runs_that_die_before_they_begin_raise_one_alarm_until_one_works(make, pulse, prefect, deployed, name):
    overdue(make(id=name))
    register(name)

    def alarms_after_a_crash():
        prefect.create_flow_run_from_deployment(deployed["pass"].id, parameters={"automatic": True}, state=Crashed())
        reconcile(name)
        return outbox.alarms(name)

    assert alarms_after_a_crash() == []
    [alarm] = alarms_after_a_crash()
    assert "fail before they begin" in alarm.title
    assert [it.id for it in alarms_after_a_crash()] == [alarm.id]
    pulse_pass(name, automatic=True)
    reconcile(name)
    assert outbox.alarms(name) == []


def test_a_workflow_is_taken_up_though_the_ledger_was_away_at_the_first_try(make, prefect, deployed, name, monkeypatch):
    def away(_):
        raise Unavailable("It is restarting.")

    make(id=name)
    fleet = Fleet()
    with monkeypatch.context() as outage:
        outage.setattr(whereabouts, "claim", away)
        with pytest.raises(Unavailable):
            one_round(fleet)

    assert (one_round(fleet), fleet.to_run("pulse-run")) == ([name], {deployed["run"].id})


def test_upcoming_runs_are_named_for_what_they_are(make, deployed, name):
    make(id=name, schedules=[{"id": "daily", "cron": "0 7 * * *"}])

    register(name)

    assert {run.name for it in ("pass", "run") for run in deployed.runs(it)} == {f"{name}: pass", f"{name}: daily"}


def test_cancelling_a_booked_fix_run_skips_that_slot_and_not_the_next(make, pulse, prefect, deployed, name):
    make([FAILS, FAILS | {"id": "send"}], id=name)
    register(name)
    for command in (("record", name, "fetch", "--exit", "1"), ("fix", name), ("record", name, "send", "--exit", "1")):
        pulse(*command)
    reconcile(name)
    [booked] = [run for run in deployed.runs("fix") if run.expected_start_time > clock.now()]
    for run in deployed.runs("fix"):
        prefect.delete_flow_run(run.id) if run.id != booked.id else prefect.set_flow_run_state(run.id, Cancelled())

    def made_after(minutes):
        with time_machine.travel(booked.expected_start_time.timestamp() + minutes * 60):
            reconcile(name)
        return [run for run in deployed.runs("fix") if run.id != booked.id and not run.created_by]

    assert (len(made_after(5)), len(made_after(185))) == (0, 1)


def test_a_run_that_died_before_taking_its_lease_is_crashed_and_a_living_one_is_not(
    make, at_rest, prefect, deployed, name
):
    make(id=name)
    fleet = at_rest()
    states = (Pending(), Running(), Running())
    *dead, living = [prefect.create_flow_run_from_deployment(deployed["run"].id, state=state) for state in states]

    with leases.held(f"flow/{living.id}"):
        fleet.bury_strays()
        assert deployed.runs("run", "Crashed") == []
        with time_machine.travel(clock.now() + STARTING + timedelta(seconds=1)):
            fleet.bury_strays()

    assert {run.id for run in deployed.runs("run", "Crashed")} == {run.id for run in dead}


def test_only_this_ledgers_old_runs_are_pruned_with_their_subflows_and_artifacts(
    make, at_rest, prefect, deployed, name
):
    @flow(name=name)
    def theirs(workflow):
        create_markdown_artifact("Theirs.")

    def remaining(ids):
        among = {"any_": list(ids)}
        artifacts = prefect.read_artifacts(artifact_filter=ArtifactFilter.model_validate({"flow_run_id": among}))
        return len(list(flow_runs(prefect, id=among))), len(artifacts)

    make(id=name)
    fleet = at_rest()
    passed = prefect.read_flow_run(pulse_pass(name, return_state=True).state_details.flow_run_id)
    served = prefect.create_flow_run_from_deployment(deployed["run"].id, state=Completed())
    old = [run.id for run in (*with_subflows(prefect, passed), served)]
    kept = [
        theirs(name, return_state=True).state_details.flow_run_id,
        prefect.create_flow_run(pulse_pass, parameters={"workflow": "of-another-ledger"}, state=Completed()).id,
        prefect.create_flow_run_from_deployment(deployed["run"].id, state=Running()).id,
    ]

    fleet.prune()
    assert remaining(old) == (6, 1)
    with time_machine.travel(clock.now() + timedelta(days=31)):
        fleet.prune()

    assert (remaining(old), remaining(kept)) == ((0, 0), (3, 1))


def test_a_forgotten_workflows_old_runs_are_pruned_and_not_an_owners_that_name_it(make, pulse, prefect, deployed, name):
    make(id=name)
    register(name)
    theirs = prefect.create_deployment(prefect.create_flow_from_name(name), "nightly", parameters={"workflow": name})
    made = [prefect.create_flow_run_from_deployment(it, state=Completed()).id for it in (deployed["run"].id, theirs)]
    assert pulse("forget", name).code == 0

    with time_machine.travel(clock.now() + timedelta(days=31)):
        Fleet().prune()

    assert [run.deployment_id for run in flow_runs(prefect, id={"any_": made})] == [theirs]


def test_old_answers_are_pruned_with_no_deployment_too_but_not_another_ledgers(make, pulse, prefect, deployed, name):
    def answer_run(deployment_id, decision="d1"):
        return prefect.create_flow_run_from_deployment(
            deployment_id, parameters={"decision": decision}, state=Completed()
        ).id

    make(id=name, soul="## Rules\n- Be brief.\n- Be kind.")
    register(name)
    own, another_ledgers = deployed["answer"].id, prefect.create_deployment(deployed["answer"].flow_id, f"{name}-2")
    theirs = prefect.create_deployment(prefect.create_flow_from_name(name), "nightly")
    pulse("now", name)
    with time_machine.travel(clock.now() - timedelta(hours=2)):
        decisions.answer("d2", "confirm", None)
    decisions.answer("d1", "confirm", None)
    kept = {answer_run(another_ledgers), answer_run(theirs), answer_run(own, "d2"), answer_run(own, "d99")}
    old = {answer_run(own), prefect.create_flow_run(apply_answer, parameters={"decision": "d1"}, state=Completed()).id}
    prefect.delete_deployment(theirs)
    assert pulse("forget", name).code == 0

    with time_machine.travel(clock.now() + timedelta(days=31)):
        Fleet().prune()

    assert {run.id for run in flow_runs(prefect, id={"any_": [*old, *kept]})} == kept


def test_another_machines_workflow_is_left_alone_and_one_that_has_gone_from_here_is_not(
    postgres, make, at_rest, deployed, name, tmp_path, monkeypatch
):
    news = make(id=name, schedules=[{"id": "daily", "cron": "0 7 * * *"}])
    here = at_rest()
    outbox.post(name, "summary", "For the address in its folder")
    timer.request_early(name, "we launched")
    news.folder.rename(tmp_path / "out-of-sight")

    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("PULSE_HOME", str(tmp_path / "second"))
        elsewhere.setenv("PULSE_DATABASE_URL", postgres)
        assert one_round(Fleet()) == []
        sync_timer(name)
        assert (outbox.workflows_with_due(), outbox.alarms(name)) == ([], [])
        assert [len(deployed[it].schedules) for it in ("pass", "run")] == [1, 1]

    monkeypatch.setattr(leases, "_process_table", lambda: "of a container that was started again")
    one_round(here)
    assert [alarm.key for alarm in outbox.alarms(name)] == ["files"]
    assert [len(deployed[it].schedules) for it in ("pass", "run")] == [0, 0]


def test_a_folder_that_two_homes_can_see_is_served_by_one_until_a_command_moves_it(
    postgres, make, at_rest, pulse, name, home, tmp_path, monkeypatch
):
    def under(folder):
        monkeypatch.setenv("PULSE_HOME", str(folder))
        monkeypatch.setenv("PULSE_DATABASE_URL", postgres)

    make(id=name)
    first, second = at_rest(), Fleet()
    outbox.post(name, "summary", "For the address in its folder")

    under(tmp_path / "second")
    assert pulse("record", name, "work", "--exit", "0").code == 0
    assert (one_round(second), second.to_run("pulse-run"), outbox.workflows_with_due()) == ([], set(), [])
    assert "belongs to another PULSE_HOME" in pulse("doctor").out
    assert "knows no workflow on this machine" in pulse("deploy", "--leave").err

    assert pulse("deploy", name, "--leave").code == 0
    assert (one_round(second), outbox.workflows_with_due()) == ([name], [name])
    under(home)
    assert (one_round(first), first.to_run("pulse-run")) == ([], set())


def test_a_folder_used_at_another_path_is_free_for_the_home_that_sees_it(postgres, make, cli, tmp_path, monkeypatch):
    folder = make().folder
    assert whereabouts.claim("news")
    monkeypatch.setenv("PULSE_HOME", str(tmp_path / "second"))
    monkeypatch.setenv("PULSE_DATABASE_URL", postgres)
    assert not whereabouts.claim("news")

    cli("status", folder.rename(tmp_path / "moved"))

    assert whereabouts.claim("news")


def test_a_write_that_was_cut_off_is_left_to_the_home_that_has_its_journal(postgres, make, home, tmp_path, monkeypatch):
    def unfinished_after_tidying(folder):
        monkeypatch.setenv("PULSE_HOME", str(folder))
        monkeypatch.setenv("PULSE_DATABASE_URL", postgres)
        tidy_up()
        return changes.workflows_with_unfinished()

    whereabouts.claim(make().id)
    changes.begin(Change(workflow_id="news", title="Took in the outputs of a run"))

    assert (unfinished_after_tidying(tmp_path / "second"), unfinished_after_tidying(home)) == (["news"], [])


def test_a_service_hears_at_once_that_a_workflow_was_taken_from_it(postgres, make, tmp_path, monkeypatch):
    whereabouts.claim(make().id)
    fleet = Fleet()
    fleet.edited()
    whereabouts.claim("news")
    assert fleet.edited() == []

    monkeypatch.setenv("PULSE_HOME", str(tmp_path / "second"))
    monkeypatch.setenv("PULSE_DATABASE_URL", postgres)
    whereabouts.bring_here("news")

    assert fleet.edited() == ["news"]
