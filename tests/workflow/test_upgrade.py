import json

import pytest

from prefect_pulse.errors import InputError
from prefect_pulse.workflow.upgrade import upgrade

WEEKLY = {"id": "weekly", "cron": "0 7 * * TUE"}
REVIEW = {"id": "review", "cron": "0 9 * * *", "pulse_review_only": True}
PINNED = {"mode": "fixed", "cron": "0 9 * * *", "timezone": "UTC"}


def upgraded(**fields):
    return json.loads(upgrade(json.dumps({"id": "news"} | fields)).after)


def test_all_but_the_changes_stays_byte_for_byte():
    lines = [
        '{ "id" :"news",   "label": "caf\\u00e9, full",',
        '\t"schedules": [',
        '\t\t{"id": "review", "cron": "0 9 * * *", "pulse_review_only": true, "messages": ["Review"]},',
        '\t\t{"id": "weekly", "cron": "0 7 * * TUE",  "pulse_mode": "Full"}',
        "\t],",
        '\t"pulse": {"schedule": {"cron": "0 9 * * *", "mode": "fixed"}, "budget": {"per_pass_usd": 1.50}}}',
    ]
    expected = "\r\n".join(lines[:2] + lines[3:]).replace('"Full"', '"basic"')

    result = upgrade("\r\n".join(lines))

    assert result.after == expected.replace('"cron": "0 9 * * *", "mode": "fixed"', '"mode": "self"')
    assert result.changes == [
        'Schedule "review" is dropped: it only ran reviews, and Pulse has a timer of its own.',
        'Schedule "weekly" goes from "full" to "basic": no review follows each of its runs.',
        "Pulse picks its own times.",
        "Pulse's cron is removed.",
    ]
    again = upgrade(result.after)
    assert (again.after, again.changes, again.diff) == (result.after, [], "")


@pytest.mark.parametrize(
    "mark", [{"pulse_review_only": True}, {"pulse_mode": "pulse_review_only"}, {"id": "pulse_review_only"}]
)
def test_every_schedule_that_only_reviews_is_dropped(mark):
    review = {"cron": "0 9 * * *"} | mark

    assert upgraded(schedules=[review, review, WEEKLY, review])["schedules"] == [WEEKLY]


def test_a_schedule_that_does_more_than_review_loses_only_the_field():
    kept = WEEKLY | {"pulse_mode": "off"}

    assert upgraded(schedules=[kept | {"pulse_review_only": False}])["schedules"] == [kept]


@pytest.mark.parametrize("off", [False, "false"])
def test_a_pulse_that_is_off_keeps_all_its_settings(off):
    pulse = {"enabled": off, "schedule": PINNED}

    assert upgraded(schedules=[REVIEW], pulse=pulse) == {"id": "news", "schedules": [], "pulse": pulse}


def test_dropping_a_disabled_review_schedule_does_not_turn_pulse_on():
    disabled = REVIEW | {"enabled": False}

    assert upgraded(schedules=[disabled])["pulse"] == {"enabled": False}
    assert upgraded(schedules=[disabled], pulse={"enabled": True})["pulse"] == {"enabled": True}
    assert "pulse" not in upgraded(schedules=[disabled, REVIEW])


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"schedules": [REVIEW, WEEKLY | {"cron": "weekly"}]}, 'schedule "weekly", "cron"'),
        ({"schedules": [WEEKLY | {"pulse_review_only": "perhaps"}]}, '"pulse_review_only" is not true or false'),
        ({"schedules": [3]}, "Write an object"),
        ({"schedules": {"id": "weekly"}}, "Write a list"),
        ({"pulse": {"schedule": "0 9 * * *"}}, "Write an object"),
    ],
)
def test_a_result_that_would_not_load_is_refused_with_the_cause(fields, problem):
    with pytest.raises(InputError, match=f"(?s){problem}.*nothing was changed"):
        upgraded(**fields)
