from datetime import UTC, datetime

import pytest
import time_machine


@pytest.fixture(autouse=True)
def tuesday_noon():
    with time_machine.travel(datetime(2027, 1, 5, 12, tzinfo=UTC), tick=False):
        yield


def next_pulse(reply):
    return datetime.fromisoformat(reply.json["next_pulse"]["at"]).astimezone(UTC).strftime("%a %H:%M")


def test_it_shows_the_first_pass_and_the_next_normal_runs(make, cli):
    news = make(schedules=[{"id": "issue", "cron": "0 9 * * FRI", "timezone": "Europe/Paris"}])

    reply = cli("schedule", news.id, "--json")

    assert (reply.json["mode"], next_pulse(reply)) == ("self", "Wed 06:00")
    assert datetime.fromisoformat(reply.json["next_runs"]["issue"]) == datetime(2027, 1, 8, 8, tzinfo=UTC)
    shown = cli("schedule", news.id).out
    assert shown.startswith("Pulse picks its own times")
    assert 'Next run of "issue": Fri' in shown


def test_pinning_and_unpinning_move_the_timer_at_once(make, cli):
    news = make()

    pinned = cli("schedule", news.id, "--pin", "0 7 * * MON,THU", "--timezone", "Europe/Paris", "--json")
    assert (pinned.json["mode"], pinned.json["warning"], next_pulse(pinned)) == ("fixed", None, "Thu 06:00")

    free = cli("schedule", news.id, "--unpin", "--json")
    assert (free.json["mode"], free.json["cron"], next_pulse(free)) == ("self", None, "Wed 05:00")
    assert free.json["next_pulse"]["reason"] == "the schedule's settings have changed"


@pytest.mark.parametrize(("cron", "said"), [("0 * * * *", "will skip some times"), ("0 7 1 * *", "will add passes")])
def test_a_cron_that_the_guards_would_override_says_so(make, cli, cron, said):
    assert said in cli("schedule", make().id, "--cron", cron).out


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--cron", "daily"], "five fields"),
        (["--cron", ""], "five fields"),
        (["--cron", "0 0 30 2 *"], "cron"),
        (["--cron", "0 7 * * *", "--unpin"], "not both"),
        (["--timezone", "Paris"], "timezone"),
        (["--min-interval", "1h"], "24h or more"),
        (["--max-interval", "30d"], "168h or less"),
    ],
)
def test_a_bad_setting_is_refused_and_nothing_is_written(make, cli, flags, said):
    config = make().folder / "workflow.json"
    before = config.read_text()

    reply = cli("schedule", config.parent, *flags)

    assert reply.code != 0
    assert said in " ".join(reply.err.split())
    assert config.read_text() == before
