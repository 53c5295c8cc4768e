"""Which workflows a round of reconcile looks at."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

from prefect_pulse.deployments.rounds import IN_TURN, Ahead, Rounds
from prefect_pulse.ledger import activity, runs, timer
from prefect_pulse.ledger.tables import Run

NOW = datetime(2026, 5, 1, 6, tzinfo=UTC)
STAMPS = {f"job-{number}": (0,) for number in range(200)}
LAST = "job-199"


def after_a_first_round(ahead=None, stamp=(0,)):
    rounds = Rounds()
    for name in rounds.choose(STAMPS, set(), set(), NOW):
        rounds.looked(name, stamp, ahead if ahead and name == LAST else Ahead())
    return rounds


def test_those_at_rest_are_looked_at_a_few_at_a_time_and_each_in_its_turn():
    rounds, looked_at = after_a_first_round(), []
    for _ in range(len(STAMPS) // IN_TURN):
        for name in rounds.choose(STAMPS, set(), set(), NOW):
            rounds.looked(name, STAMPS[name], Ahead())
            looked_at.append(name)

    assert looked_at == list(STAMPS)


def test_one_with_news_or_with_something_under_way_is_looked_at_out_of_turn():
    assert LAST in after_a_first_round().choose(STAMPS | {LAST: (1,)}, set(), set(), NOW)
    assert LAST in after_a_first_round(stamp=None).choose(STAMPS | {LAST: None}, set(), set(), NOW)


def test_one_is_looked_at_when_its_time_comes_unless_its_run_is_waiting_for_a_slot():
    deployment = uuid4()

    def is_chosen(now, queued):
        return LAST in after_a_first_round(Ahead([(NOW, deployment)])).choose(STAMPS, queued, set(), now)

    assert is_chosen(NOW, set())
    assert not is_chosen(NOW - timedelta(seconds=1), set())
    assert not is_chosen(NOW, {deployment})


def test_one_is_looked_at_when_a_run_that_it_watches_ends_and_again_if_that_look_fails():
    deployment = uuid4()
    rounds = after_a_first_round(Ahead(watched={deployment}))

    assert LAST in rounds.choose(STAMPS, set(), {deployment}, NOW)
    assert LAST in rounds.choose(STAMPS, set(), set(), NOW)


def test_a_workflows_stamp_changes_with_what_happens_to_it_and_no_other(make, cli):
    make(id="quiet"), make(id="news")
    seen = [activity.stamps()]
    for happen in (
        lambda: timer.request_early("news", "we launched"),
        lambda: cli("record", "news", "work", "--exit", "1"),
        lambda: cli("autonomy", "news", "ask"),
        lambda: runs.start(Run(workflow_id="news", origin="owner")),
    ):
        happen()
        seen.append(activity.stamps())

    assert len({it["news"] for it in seen}) == len(seen)
    assert (seen[-1]["news"], {it["quiet"] for it in seen}) == (None, {seen[0]["quiet"]})
