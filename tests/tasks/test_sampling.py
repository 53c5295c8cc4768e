import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import time_machine
from sqlmodel import select

from prefect_pulse import clock
from prefect_pulse.ledger import observations, outbox
from prefect_pulse.ledger.database import reading
from prefect_pulse.ledger.tables import Notice
from prefect_pulse.tasks import sampling
from prefect_pulse.tasks.sampling import sample_metrics

KEY = "plumtree-river"
PAGES = {"/stats": b'{"data": [{"visits": 0, "name": null, "huge": 1%s}]}' % (b"0" * 400), "/page": b"<html>"}


@pytest.fixture
def site(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.headers["X-Key"] == KEY and self.path in PAGES else 403)
            self.end_headers()
            self.wfile.write(PAGES.get(self.path, b""))

        def log_message(self, *_):
            pass

    monkeypatch.setenv("STATS", KEY)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield lambda path, field: {
            "url": f"http://127.0.0.1:{server.server_port}{path}",
            "field": field,
            "headers": {"X-Key": "${STATS}"},
        }
        server.shutdown()


def measured_by(make, source, **options):
    return make(metrics=[{"id": "visits", "source": source, "fresh_for": "72h", "target": 5}], **options)


def sampled(news):
    sample_metrics(news)
    return [found.value for found in observations.history(news.id, "visits")]


def test_a_file_is_read_again_when_it_changes(make):
    news = measured_by(make, {"file": "v.csv"}, files={"v.csv": "date,visits\n2026-03-01,4\n2026-03-02,0\n"})
    assert sampled(news) == sampled(news) == [4, 0]

    (news.folder / "v.csv").write_text("date,visits\n2026-03-02,6\n2026-03-03,17\n")
    assert sampled(news) == [4, 6, 17]


def test_a_command_gets_its_secrets_and_runs_once_a_day(make, monkeypatch):
    monkeypatch.setenv("STATS", KEY)
    news = measured_by(make, {"command": "echo >> runs; echo Counting; echo ${#STATS}", "secrets": ["STATS"]})

    assert sampled(news) == sampled(news) == [len(KEY)]
    assert (news.folder / "runs").read_text() == "\n"
    with time_machine.travel(clock.now() + timedelta(1)):
        assert sampled(news) == [len(KEY)] * 2


def test_a_failing_command_raises_an_alarm_without_its_secret(make, monkeypatch):
    monkeypatch.setenv("STATS", KEY)
    news = measured_by(make, {"command": "echo 7; echo refused $STATS; exit 3", "secrets": ["STATS"]})

    assert sampled(news) == []
    [alarm] = outbox.alarms(news.id)
    assert alarm.title == "visits could not be read: its command exited with code 3. refused [hidden]"


def test_a_json_url_is_fetched_with_its_header_and_zero_is_a_value(make, site):
    assert sampled(measured_by(make, site("/stats", "data[0].visits"))) == [0]


@pytest.mark.parametrize(
    ("path", "field", "why"),
    [
        ("/stats", "data.0.visit", 'Did you mean "visits"?'),
        ("/stats", "data.0.name", "is null, not a number"),
        ("/stats", "data.0.huge", "not a number"),
        ("/page", "visits", "did not send JSON"),
        ("/gone", "visits", "answered 403"),
    ],
)
def test_a_url_that_gives_no_number_says_why(path, field, why, make, site):
    news = measured_by(make, site(path, field))

    assert sampled(news) == []
    assert why in outbox.alarms(news.id)[0].title


def test_a_metric_gone_silent_is_not_measured_and_raises_one_alarm(make, cli):
    def export(last_day):
        rows = [f"{news.today() - timedelta(last_day + back)},9" for back in range(20)]
        (news.folder / "v.csv").write_text("\n".join(["date,visits", *rows]))

    news = measured_by(make, {"file": "v.csv"})
    export(last_day=10)
    for _ in range(3):
        sample_metrics(news)

    assert cli("status", news.id, "--json").json["goal"]["state"] == "not_measured"
    with reading() as session:
        [notice] = session.exec(select(Notice)).all()
        assert "visits is not measured" in notice.title

    export(last_day=0)
    sample_metrics(news)
    assert cli("status", news.id, "--json").json["goal"]["state"] == "on_track"
    assert outbox.alarms(news.id) == []


def test_the_built_in_success_rate_follows_recorded_runs(make, cli):
    news = measured_by(make, {"builtin": "success_rate"})
    for code in (0, 0, 1, 0):
        cli("record", news.id, "work", "--exit", code)

    assert cli("metric", "show", news.id, "visits", "--json").json["observations"][-1]["value"] == 75


@pytest.mark.parametrize(
    ("command", "values"),
    [
        ("echo METRIC: visits=7; echo METRIC: sales=2; echo Done in 3", [7]),
        ("echo METRIC: visits=7; echo METRIC: visits=7", [7]),
    ],
)
def test_a_command_can_report_its_value_among_other_lines(make, command, values):
    assert sampled(measured_by(make, {"command": command})) == values


def test_a_command_that_prints_nothing_is_not_taken_for_zero(make):
    news = measured_by(make, {"command": "true"})

    assert (sampled(news), "printed nothing" in outbox.alarms(news.id)[0].title) == ([], True)


@pytest.mark.parametrize(("limit", "why"), [("MAX_DOCUMENT_BYTES", "more than 10 MB"), ("TIME_LIMIT_SECONDS", "time")])
def test_a_url_that_sends_too_much_is_given_up(make, site, monkeypatch, limit, why):
    monkeypatch.setattr(sampling, limit, -1)
    news = measured_by(make, site("/stats", "data[0].visits"))

    assert (sampled(news), why in outbox.alarms(news.id)[0].title) == ([], True)


@pytest.mark.parametrize(
    ("key", "why"), [(f"{KEY}é", "not ASCII"), (f"{KEY}\n", "not be fetched"), (f"{KEY}\n{KEY}", "not be fetched")]
)
def test_a_secret_that_no_header_can_hold_raises_an_alarm_without_it(make, site, monkeypatch, key, why):
    monkeypatch.setenv("STATS", key)
    news = measured_by(make, site("/stats", "data[0].visits"))

    assert sampled(news) == []
    [alarm] = outbox.alarms(news.id)
    assert (why in alarm.title, KEY in alarm.title) == (True, False)
