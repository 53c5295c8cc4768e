"""A year of bad luck through the real policy and ledger. The checks use only the calendar and what was seen."""

import random
from collections import Counter
from datetime import UTC, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
import time_machine

from prefect_pulse import clock
from prefect_pulse.errors import Refused
from prefect_pulse.ledger import concerns, decisions, fixes, issues, passes, recovery, runs, schedules, timer, triage
from prefect_pulse.ledger.runs import StepResult
from prefect_pulse.ledger.tables import Pass
from prefect_pulse.policy.actions import Option, Question
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.policy.runs import RunVerdict
from prefect_pulse.policy.schedule import Outlook, Proposal

SECOND, MINUTE, HOUR, DAY = timedelta(seconds=1), timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
START = datetime(2027, 1, 4, 12, tzinfo=UTC)
END = START + 365 * DAY
LATENESS = 2 * MINUTE
"""The most by which a flow run starts after its time."""
SUNDAYS = {"id": "weekly", "cron": "30 2 * * SUN"}
"""Clocks change on Sundays, at about this hour."""
CHANCES = {"failure": 4, "bad_day": 1, "concern": 2, "answer": 2, "fast_request": 2, "run_now": 2, "outage": 1}


class Year:
    """Makes the ledger calls that the flows and reconcile make, and notes what came of them."""

    def __init__(self, workflow, seed, traveller):
        self.workflow, self.id, self.settings = workflow, workflow.id, workflow.config.pulse.schedule
        self.zone, self.random, self.traveller = ZoneInfo(self.settings.timezone), random.Random(seed), traveller
        self.passes, self.fix_runs, self.normal_runs, self.outages = [], [], [], []
        self.seen, self.failures_ahead = Counter(), []
        self.sundays = [self.half_past_two(START.date() + (6 + 7 * week) * DAY) for week in range(56)]

    def live(self):
        chance = START + 2 * DAY
        while (now := clock.now()) < END:
            booked = self.serve()
            next_pass = self.next_pass()
            assert now < next_pass <= now + self.settings.max_interval + HOUR, "there is always a timer"
            sunday = next(at for at in self.sundays if at > now)
            wake = min(filter(None, (chance, next_pass, booked, sunday, *self.failures_ahead)))
            self.traveller.move_to(max(wake, now) + LATENESS / 2 * self.random.random())
            while self.failures_ahead and self.failures_ahead[0] <= clock.now():
                self.failures_ahead.pop(0)
                self.failure()
            if chance <= clock.now():
                [name] = self.random.choices(list(CHANCES), list(CHANCES.values()))
                self.seen[name] += 1
                getattr(self, name)()
                chance = clock.now() + DAY * self.random.expovariate(1 / 2.5)

    def serve(self):
        """Everything that is due, sometimes by several flow runs. Returns the slot of a fix run that must wait."""
        recovery.sweep(self.id)
        for arrival in range(self.random.choice((1, 1, 1, 3))):
            if row := passes.start_if_due(self.row(), self.settings, clock.now()):
                self.carry_out(row)
            elif arrival and self.passes and self.passes[-1].started_at == clock.now():
                self.seen["duplicate"] += 1
            if due := schedules.claim(self.workflow, self.workflow.config.schedules[0], clock.now()):
                self.normal_runs.append(due)
        return self.fix_run() if fixes.is_wanted(self.id) else None

    def carry_out(self, row):
        self.passes.append(row)
        if self.random.random() < 0.1:
            self.seen["killed_pass"] += 1
            return
        self.technical()
        proposal = self.proposal() if self.random.random() < 0.4 else None
        check = clock.now().date() + DAY * self.random.randint(1, 40)
        broken, off_track = self.random.random() < 0.1, self.random.random() < 0.1
        passes.finish(row, self.settings, Outlook(broken, off_track, earliest_check=check, proposal=proposal))

    def fix_run(self):
        before = timer.next_pulse(self.id, self.settings)
        try:
            row = fixes.claim(self.row())
        except Refused:
            self.seen["fix_run_deferred"] += 1
            return fixes.slot(self.id)
        self.fix_runs.append(row.started_at)
        if self.random.random() < 0.15:
            self.seen["fix_run_failed"] += 1
            passes.fail(row, "It went wrong.")
        else:
            self.technical()
            passes.finish(row, self.settings, Outlook(broken=True))
        assert timer.next_pulse(self.id, self.settings) == before, "no fix run moves the timer"
        assert not fixes.is_wanted(self.id), "no fix run starts the next"
        return None

    def technical(self):
        triage.file_bad_runs(self.id)
        for issue in issues.open_issues(self.id):
            issues.close(issues.Ending(issue.id, "not_a_problem", "It went away."))
        concerns.mark_judged(self.id, clock.now())

    def proposal(self):
        ahead = {"past": -DAY, "too_soon": HOUR, "fair": 3.3 * DAY, "too_late": 400 * DAY, "nonsense": None}
        kind = self.random.choice(list(ahead))
        self.seen[f"proposal_{kind}"] += 1
        return Proposal((clock.now() + ahead[kind]).isoformat() if ahead[kind] else "soonish", "the rate settles")

    def failure(self):
        runs.record_whole(self.workflow, "work", "", StepResult(RunVerdict("failed", "exited 1")))

    def bad_day(self):
        self.failures_ahead = [clock.now() + 2 * HOUR * number for number in range(7)]

    def concern(self):
        concerns.report(self.id, f"step-{self.seen['concern']}", ["The feed is thin."])

    def answer(self):
        options = [Option(id="yes", label="Yes"), Option(id="no", label="No")]
        question = Question(kind="question", key=str(clock.now()), title="Go on?", body="Say.", options=options)
        decisions.answer(decisions.ask(self.id, TECHNICAL, question, "").ref, "yes", None)
        self.expect_pass_at_the_guard()

    def fast_request(self):
        timer.request_early(self.id, "we launched")
        self.expect_pass_at_the_guard()

    def expect_pass_at_the_guard(self):
        assert self.next_pass() <= clock.now() + self.settings.min_interval + HOUR
        self.seen["early_held" if self.next_pass() > clock.now() else "early_at_once"] += 1

    def run_now(self):
        self.carry_out(passes.start(self.row(), self.settings))

    def outage(self):
        began = clock.now()
        self.traveller.shift(14 * DAY * (self.random.random() if self.outages else 1))
        self.outages.append((began, clock.now()))

    def row(self):
        return Pass(workflow_id=self.id, holder="a process that holds no lease")

    def next_pass(self):
        return timer.next_pulse(self.id, self.settings).at

    def half_past_two(self, day):
        return datetime.combine(day, time(2, 30), self.zone).astimezone(UTC)

    def lengths(self, earlier, later):
        """By a stopwatch, and by the clock on the wall. Counting from a jump from 02:00 to 03:00 starts at 02:00."""
        first, second = (at.astimezone(self.zone).replace(tzinfo=None) for at in (earlier - SECOND, later))
        return later - earlier, second - first - SECOND


def check_the_guards(year):
    automatic = [row for row in year.passes if row.scheduled_for]
    assert all(timedelta(0) <= row.started_at - row.scheduled_for <= HOUR for row in automatic)
    for earlier, later in pairwise(automatic):
        assert max(year.lengths(earlier.scheduled_for, later.scheduled_for)) >= year.settings.min_interval, later
    for earlier, later in pairwise(year.passes):
        was_off = any(earlier.started_at <= began and ended == later.started_at for began, ended in year.outages)
        gap = min(year.lengths(earlier.started_at, later.started_at))
        assert was_off or gap <= year.settings.max_interval + LATENESS, later


def check_the_fix_limit(year):
    starts = year.fix_runs
    assert 3 * HOUR <= min(later - earlier for earlier, later in pairwise(starts)) <= 3 * HOUR + LATENESS
    assert DAY <= min(fourth - first for first, fourth in zip(starts, starts[3:], strict=False)) <= DAY + LATENESS


def check_the_catch_ups(year):
    long = [ended for began, ended in year.outages if ended - began > 7 * DAY + HOUR and ended < END]
    assert long
    for ended in long:
        soon = [row for row in year.passes if row.scheduled_for and ended <= row.started_at < ended + 23 * HOUR]
        assert [row.started_at for row in soon] == [ended]


def check_the_normal_runs(year):
    """Each Sunday runs once, unless the machine was still off on the next."""
    owed = [
        sunday.astimezone(year.zone).date()
        for sunday, following in pairwise(year.sundays)
        if not any(began < sunday and following <= ended for began, ended in year.outages)
    ]
    ran = [due.astimezone(year.zone).date() for due in year.normal_runs]
    assert ran == owed[: len(ran)]
    assert 40 <= len(ran) < 52


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("zone", "settings", "seed"),
    [
        ("Europe/Paris", {}, 1),
        slow("America/New_York", {"mode": "fixed", "cron": "30 2 * * *"}, 2),
        slow("Australia/Lord_Howe", {"min_interval": "48h", "max_interval": "96h"}, 3),
        slow("America/Santiago", {"mode": "fixed", "cron": "0 0 * * SUN,THU"}, 4),
        slow("Europe/London", {"max_interval": "24h"}, 5),
        slow("Pacific/Auckland", {"mode": "fixed", "cron": "0 7 1 * *"}, 6),
    ],
)
def test_a_year_breaks_no_guard_and_no_limit(make, zone, settings, seed):
    with time_machine.travel(START, tick=False) as traveller:
        year = Year(make(schedules=[SUNDAYS], pulse={"schedule": {"timezone": zone, **settings}}), seed, traveller)
        year.live()

    check_the_guards(year)
    check_the_fix_limit(year)
    check_the_catch_ups(year)
    check_the_normal_runs(year)
    cases = {*CHANCES, "duplicate", "killed_pass", "fix_run_deferred", "fix_run_failed", "early_held"}
    cases |= {f"proposal_{kind}" for kind in ("past", "too_soon", "fair", "too_late", "nonsense")}
    assert cases <= set(year.seen)
    assert sum(passes.get(row.id).status == "failed" for row in year.passes[:-1]) >= year.seen["killed_pass"] - 1
    assert len({row.started_at.astimezone(year.zone).utcoffset() for row in year.passes}) == 2
