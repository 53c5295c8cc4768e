"""No statement does more work as history grows. Work is counted in SQLite's own steps, which no machine changes."""

from collections import Counter

import pytest
from sqlalchemy import event

from benchmarks import commands, pages, shop
from benchmarks.history import Pace, add_history
from prefect_pulse import clock
from prefect_pulse.ledger import changes, database, improvements, platform_register, repairs, runs
from prefect_pulse.ledger.views.history import first_times, was_at_work
from prefect_pulse.policy.actions import EditFile
from prefect_pulse.tasks.sandbox.isolation import why_unavailable
from tests.web.conftest import served

YOUNG, OLD = 410, 1230
"""Days. Both are past the 400 that a read of a metric takes."""
PACE = Pace(runs_a_day=2, most_steps=2, labels_a_day=2, days_between_faults=1, is_eventful=True)
GRAIN = 10
NEEDS_A_SERVER = "`pulse doctor`"


class Meter:
    """The most steps that each statement has taken. It counts them while its rows are fetched, too."""

    def __init__(self, engine):
        self.most = Counter()
        event.listen(engine, "before_cursor_execute", self._begin)

    def _begin(self, connection, cursor, statement, *_):
        statement, taken = " ".join(statement.replace("?, ", "").split()), 0

        def count():
            nonlocal taken
            taken += GRAIN
            self.most[statement] = max(self.most[statement], taken)

        cursor.connection.set_progress_handler(count, GRAIN)


@pytest.fixture
def stays_flat(request, tmp_path, monkeypatch):
    """Does something at two ages, each in a ledger of its own, and names the statements that took more for it."""
    if request.config.getoption("--postgres"):
        pytest.skip("The steps are SQLite's.")

    def steps_at(days, work):
        monkeypatch.setenv("PULSE_HOME", str(tmp_path / f"home{days}"))
        workflow = shop.lay_out(tmp_path / f"shop{days}")
        add_history(workflow, days, seed=days, pace=PACE)
        meter = Meter(database.engine())
        work(workflow)
        return meter.most

    def compare(work):
        young, old = steps_at(YOUNG, work), steps_at(OLD, work)
        grown = [f"{young[sql]} to {steps}: {sql}" for sql, steps in old.items() if steps > 1.5 * young[sql] + 300]
        assert not grown, "\n".join(grown)

    return compare


def test_no_page_api_call_or_command_does_more_work_on_a_longer_history(stays_flat, cli):
    def use(workflow):
        with served() as site:
            for caller in (pages.READS | pages.WRITES).values():
                pages.prepare(site.stranger, caller, workflow)()
        for line in (line for name, line in (commands.READS | commands.WRITES).items() if name != NEEDS_A_SERVER):
            assert cli(*line(workflow)).code == 0
        ask_what_is_seldom_asked(workflow)

    stays_flat(use)


def ask_what_is_seldom_asked(workflow):
    """Each for a time or a name that makes it look furthest."""
    first, last = runs.get(workflow.id, "r1"), runs.last(workflow.id)
    for at in (first.started_at, last.started_at, clock.now()):
        was_at_work(workflow.id, at)
        for step in ("collect", "send", "never run"):
            runs.last_before(workflow.id, step, at)
            first_times(workflow.id, step, at, 30)
    for step in ("collect", "never run"):
        runs.productive_at(workflow.id, step)
    runs.went_well_between(runs.steps_of(first)[0], runs.steps_of(last)[0])
    platform_register.latest()
    improvements.recent(workflow.id, 20)
    improvements.standing_no(workflow, "collect", "seconds", 9, EditFile(path="plan.json", old="a", new="b", why="c"))
    changes.by_pulse(workflow.id, "notes/links.md")


@pytest.mark.slow
@pytest.mark.skipif(bool(why_unavailable()), reason="A proof needs the sandbox.")
def test_no_flow_does_more_work_on_a_longer_history(stays_flat, pulse):
    def run(workflow):
        for line in commands.FLOWS.values():
            assert pulse(*line(workflow)).code == 0
        with commands.seated_model() as model:
            for line in commands.with_a_model(model).values():
                assert pulse(*line(workflow)).code == 0
        assert list(repairs.in_force(workflow.id)) == ["collect"]
        assert pulse("run", workflow.id, "--route", "all").code == 0

    stays_flat(run)
