from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefect_pulse.policy.schedule import (
    NextPulse,
    Outlook,
    Proposal,
    Timing,
    choose_next,
    earliest_automatic,
    overridden_by_guards,
    timer,
)
from prefect_pulse.workflow.pulse_block import PassSchedule

PARIS = "Europe/Paris"
ZONES = [
    "UTC",
    PARIS,
    "America/New_York",
    "Asia/Kolkata",
    "Australia/Lord_Howe",
    "America/Santiago",
    "America/Havana",
    "Pacific/Chatham",
    "Africa/Casablanca",
    "Antarctica/Troll",
]
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
NO_PASS = Timing(None, None)
BROKEN = Outlook(broken=True)


def at(text, zone=PARIS):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)


def shown(moment):
    return f"{moment.astimezone(ZoneInfo(PARIS)):%a %d %H:%M}"


def schedule(cron=None, zone=PARIS, **fields):
    return PassSchedule(mode="fixed" if cron else "self", cron=cron, timezone=zone, **fields)


def automatic(start):
    """A pass really starts a little after its scheduled time."""
    return Timing(start, start + timedelta(seconds=70))


MONDAY = at("2027-01-04 06:00")


def after(start, outlook, rules=None):
    return choose_next(rules or schedule(), automatic(start), outlook, start + 5 * MINUTE)


def passes(rules, start, number, outlook=None):
    """The automatic passes that follow the one at `start`."""
    starts = [start]
    for _ in range(number):
        last = starts[-1]
        chosen = after(last, outlook or Outlook(last_gap=last - starts[-2] if starts[1:] else None), rules)
        starts.append(timer(rules, automatic(last), chosen, None, last + HOUR).at)
    return starts[1:]


@pytest.mark.parametrize(
    ("cron", "now", "expected"),
    [(None, "05:59", "Mon 04 06:00"), (None, "06:00", "Tue 05 06:00"), ("30 9 * * THU", "12:00", "Thu 07 09:30")],
)
def test_the_first_pass_is_at_the_next_usual_hour_or_cron_time(cron, now, expected):
    assert shown(timer(schedule(cron), NO_PASS, None, None, at(f"2027-01-04 {now}")).at) == expected


def test_trouble_brings_the_next_pass_to_tomorrow():
    assert after(MONDAY, Outlook(broken=True, last_gap=7 * DAY)) == NextPulse(MONDAY + DAY, "something is broken")
    assert after(MONDAY, Outlook(off_track=True, last_gap=7 * DAY)) == NextPulse(MONDAY + DAY, "the goal is off track")


def test_a_quiet_workflow_backs_off_to_once_a_week():
    starts = [MONDAY, *passes(schedule(), MONDAY, 6)]
    assert [(b - a) / DAY for a, b in pairwise(starts)] == [1, 2, 4, 7, 7, 7]


def test_two_manual_passes_a_minute_apart_do_not_collapse_the_rhythm():
    start = at("2027-01-04 23:50")
    chosen = choose_next(schedule(), Timing(None, start), Outlook(last_gap=MINUTE), start + MINUTE)
    assert shown(chosen.at) == "Wed 06 06:00"


@pytest.mark.parametrize(
    ("start", "check", "expected"),
    [
        ("06:00", date(2027, 1, 7), "Thu 07 06:00"),
        ("06:00", date(2027, 1, 4), "Tue 05 06:00"),
        ("15:00", date(2027, 1, 5), "Tue 05 15:00"),
        ("06:00", date(2027, 1, 3), "Mon 11 06:00"),
        ("06:00", date.max, "Mon 11 06:00"),
    ],
)
def test_a_pass_comes_by_the_earliest_check_date_unless_that_is_past(start, check, expected):
    assert shown(after(at(f"2027-01-04 {start}"), Outlook(last_gap=7 * DAY, earliest_check=check)).at) == expected


def test_a_check_date_comes_before_a_later_proposal():
    outlook = Outlook(earliest_check=date(2027, 1, 6), proposal=Proposal("2027-01-09", "it settles"))
    assert after(MONDAY, outlook) == NextPulse(MONDAY + 2 * DAY, "a work item is due for its check on 6 Jan")


@pytest.mark.parametrize(
    ("typed", "expected", "note"),
    [
        ("2027-01-08", "Fri 08 06:00", ""),
        (" 2027-01-08 07:30 ", "Fri 08 07:30", ""),
        ("2027-01-08T07:30Z", "Fri 08 08:30", ""),
        ("2027-01-03", "Tue 05 06:00", " (the proposed 2027-01-03 is in the past)"),
        ("0001-01-01T00:00+14:00", "Tue 05 06:00", " (the proposed 0001-01-01T00:00+14:00 is in the past)"),
        (
            "2027-01-04T18:00",
            "Tue 05 06:00",
            " (the proposed 2027-01-04T18:00 is too soon: automatic passes are at least 1 day apart)",
        ),
        ("2028-01-04", "Mon 11 06:00", " (the proposed 2028-01-04 is too late: passes are at most 7 days apart)"),
        (
            "9999-12-31T23:59-12:00",
            "Mon 11 06:00",
            " (the proposed 9999-12-31T23:59-12:00 is too late: passes are at most 7 days apart)",
        ),
    ],
)
def test_a_proposal_is_followed_within_the_guards(typed, expected, note):
    chosen = after(MONDAY, Outlook(proposal=Proposal(typed, "because the open rate\nsettles.")))
    assert (shown(chosen.at), chosen.reason) == (expected, f"the open rate settles{note}")


@pytest.mark.parametrize("typed", ["", "soon", "2027-02-30"])
def test_a_proposal_that_is_not_a_date_is_set_aside(typed):
    assert after(MONDAY, Outlook(broken=True, proposal=Proposal(typed, "why not"))) == NextPulse(
        MONDAY + DAY, f'something is broken (the proposed "{typed}" is not a date, and was set aside)'
    )


def test_a_fixed_schedule_ignores_the_outlook():
    outlook = Outlook(broken=True, earliest_check=date(2027, 1, 5), proposal=Proposal("2027-01-06", "why not"))
    assert shown(after(MONDAY, outlook, schedule("0 7 * * FRI")).at) == "Fri 08 07:00"


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (schedule(), ["Wed 06 06:00", "Thu 07 06:00", "Fri 08 06:00"]),
        (schedule(max_interval="30h"), ["Tue 05 21:00", "Thu 07 03:00", "Fri 08 06:00"]),
        (schedule(max_interval="24h"), ["Tue 05 15:00", "Wed 06 15:00", "Thu 07 15:00"]),
        (schedule("0 7 * * *"), ["Wed 06 07:00", "Thu 07 07:00", "Fri 08 07:00"]),
        (schedule("0 7 * * *", max_interval="36h"), ["Wed 06 03:00", "Thu 07 07:00", "Fri 08 07:00"]),
        (schedule("0 7 * * TUE"), ["Tue 05 15:00", "Tue 12 07:00", "Tue 19 07:00"]),
        (schedule("0 7 * * TUE", min_interval="4d"), ["Fri 08 15:00", "Tue 12 15:00", "Tue 19 07:00"]),
    ],
)
def test_the_hour_comes_back_after_an_early_pass_as_far_as_the_guards_allow(rules, expected):
    assert [shown(start) for start in passes(rules, at("2027-01-04 15:00"), 3, BROKEN)] == expected


def test_a_monthly_cron_gets_weekly_passes_between_its_times():
    starts = passes(schedule("0 7 1 * *"), at("2027-01-01 07:00"), 5)
    assert [shown(start) for start in starts] == [
        f"{day} 07:00" for day in ("Fri 08", "Fri 15", "Fri 22", "Fri 29", "Mon 01")
    ]


@pytest.mark.parametrize(
    ("zone", "start", "interval", "hours"),
    [
        (PARIS, "2027-03-27 06:00", "24h", 23),
        (PARIS, "2027-10-30 06:00", "24h", 25),
        (PARIS, "2027-03-27 06:00", "36h", 35),
        (PARIS, "2027-03-26 18:00", "36h", 36),
        ("Australia/Lord_Howe", "2027-10-02 06:00", "24h", 23.5),
    ],
)
def test_a_whole_day_is_the_same_local_time_and_the_rest_is_elapsed_time(zone, start, interval, hours):
    guard = earliest_automatic(schedule(zone=zone, min_interval=interval), at(start, zone))
    assert guard - at(start, zone) == hours * HOUR


def test_a_skipped_time_runs_when_the_clocks_jump_and_is_back_the_next_day():
    starts = passes(schedule("30 2 * * *"), at("2027-03-27 02:30"), 2)
    assert [shown(start) for start in starts] == ["Sun 28 03:00", "Mon 29 02:30"]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize(
    ("cron", "hour"),
    [(None, time(6)), ("30 2 * * *", time(2, 30)), ("15 2 * * *", time(2, 15)), ("0 0 * * *", time(0))],
)
def test_a_year_has_one_pass_a_day_at_the_same_local_hour(zone, cron, hour):
    rules = schedule(cron, zone)
    starts = [start.astimezone(rules.zone) for start in passes(rules, at(f"2026-12-31 {hour}", zone), 365, BROKEN)]
    assert [start.date() for start in starts] == [date(2027, 1, 1) + day * DAY for day in range(365)]
    for moved in (start for start in starts if start.time() != hour):
        assert moved.utcoffset() > (moved.astimezone(UTC) - MINUTE).astimezone(rules.zone).utcoffset()
    assert overridden_by_guards(rules, starts[0]) is None


def test_an_early_request_pulls_the_timer_as_far_as_the_daily_guard():
    chosen = NextPulse(MONDAY + 4 * DAY, "it settles")

    def filed(moment):
        return timer(schedule(), automatic(MONDAY), chosen, NextPulse(moment, "you answered"), moment)

    assert filed(MONDAY + HOUR) == NextPulse(
        MONDAY + DAY, "you answered, and automatic passes are at least 1 day apart"
    )
    assert filed(MONDAY + 30 * HOUR) == NextPulse(MONDAY + 30 * HOUR, "you answered")
    assert filed(MONDAY + 5 * DAY) == chosen


def test_the_timer_keeps_to_guards_that_changed_after_the_time_was_chosen():
    chosen, timing = NextPulse(MONDAY + 4 * DAY, "it settles"), Timing(MONDAY, MONDAY)
    assert timer(schedule(max_interval="2d"), timing, chosen, None, MONDAY) == NextPulse(
        MONDAY + 2 * DAY, "passes are at most 2 days apart"
    )
    assert timer(schedule(min_interval="5d"), timing, chosen, None, MONDAY).at == MONDAY + 5 * DAY


@pytest.mark.parametrize(("cron", "expected"), [(None, "Tue 05 06:00"), ("0 6 * * MON,THU", "Thu 07 06:00")])
def test_a_pass_that_died_before_choosing_still_has_a_timer(cron, expected):
    used = NextPulse(MONDAY, "it was due")
    assert shown(timer(schedule(cron), automatic(MONDAY), used, None, MONDAY + HOUR).at) == expected


def test_the_daily_guard_wins_when_a_short_day_puts_the_deadline_before_it():
    start, rules = at("2027-03-26 06:00"), schedule(min_interval="47.5h", max_interval="48h")
    assert shown(passes(rules, start, 1)[0]) == "Sun 28 06:30"


@pytest.mark.parametrize(
    ("rules", "warning"),
    [
        (schedule(), None),
        (schedule("0 7 * * MON"), None),
        (schedule("0 7 * * MON-FRI"), None),
        (
            schedule("* * * * *"),
            'Pulse will skip some times of "* * * * *", because automatic passes are at least 1 day apart.',
        ),
        (
            schedule("0 7 * * *", min_interval="36h"),
            'Pulse will skip some times of "0 7 * * *", because automatic passes are at least 36 hours apart.',
        ),
        (
            schedule("0 7 * 1-11 *"),
            'Pulse will add passes between the times of "0 7 * 1-11 *", because passes are at most 7 days apart.',
        ),
    ],
)
def test_a_cron_that_the_guards_would_override_says_so(rules, warning):
    assert overridden_by_guards(rules, MONDAY) == warning


def clock_changes(zone):
    days = [datetime(2027, 1, 1, tzinfo=UTC) + day * DAY for day in range(365)]
    offsets = {day: day.astimezone(ZoneInfo(zone)).utcoffset() for day in days}
    return [a for a, b in pairwise(days) if offsets[a] != offsets[b]] or days[:1]


CLOCK_CHANGES = [(zone, change) for zone in ZONES for change in clock_changes(zone)]
HALF_HOURS = st.integers(48, 336).map(lambda halves: halves * 30 * MINUTE) | st.sampled_from([DAY, 7 * DAY])
OUTLOOKS = st.builds(
    Outlook,
    broken=st.booleans(),
    last_gap=st.none() | st.timedeltas(timedelta(0), 3650 * DAY),
    earliest_check=st.none() | st.dates(date(2027, 1, 1), date(2027, 12, 31)),
    proposal=st.none() | st.builds(Proposal, st.text() | st.datetimes().map(str) | st.dates().map(str), st.text()),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(
    place=st.sampled_from(CLOCK_CHANGES),
    quarters=st.integers(-8 * 96, 96),
    manual_after=st.integers(0, 9 * 24 * 60),
    intervals=st.tuples(HALF_HOURS, HALF_HOURS).map(sorted),
    cron=st.none() | st.sampled_from(["30 2 * * *", "*/5 * * * *", "0 7 * * SUN", "0 0 29 2 *"]),
    outlook=OUTLOOKS,
)
def test_the_guards_hold_around_every_clock_change(place, quarters, manual_after, intervals, cron, outlook):
    (zone, change), (least, most) = place, intervals
    rules = schedule(cron, zone, min_interval=least, max_interval=most)
    start = change + quarters * 15 * MINUTE
    timing = Timing(start, start + manual_after * MINUTE)
    now = timing.last_pass_start + MINUTE
    shift = abs((change + DAY).astimezone(rules.zone).utcoffset() - change.astimezone(rules.zone).utcoffset())

    chosen = choose_next(rules, timing, outlook, now)

    assert chosen.at.tzinfo is UTC
    assert chosen.at > now
    assert chosen.at >= earliest_automatic(rules, start) >= start + least - shift
    assert chosen.at <= timing.last_pass_start + most + shift
    assert timer(rules, timing, chosen, None, now) == timer(rules, timing, chosen, None, now + 30 * DAY) == chosen
