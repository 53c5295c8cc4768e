"""The reads that take only the end of a history give what a reading of all of it would."""

from datetime import timedelta

import pytest

from prefect_pulse import clock
from prefect_pulse.ledger import backlog, changes, observations, runs
from prefect_pulse.ledger.backlog_file import read_backlog
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.tables import Change, Run
from prefect_pulse.ledger.views import measures
from prefect_pulse.ledger.views.history import was_at_work
from prefect_pulse.ledger.views.overview import overview
from prefect_pulse.metrics.observation import Observation
from prefect_pulse.metrics.series import daily

WEB, MAIL = (("channel", "web"),), (("channel", "mail"),)


@pytest.mark.parametrize(("kind", "of_both"), [("flow", 9), ("level", 9), ("rate", 4.5)])
def test_the_database_adds_up_a_days_labels_as_a_series_does(make, kind, of_both):
    news = make(metrics=[{"id": "clicks", "kind": kind, "role": "primary", "target": 5}])
    metric, (oldest, totalled, labelled, ahead) = (
        news.config.metric("clicks"),
        (news.today() + timedelta(it) for it in (-900, -2, -1, 1)),
    )
    given = [
        (oldest, 1, ()),
        (totalled, 0, ()),
        (totalled, 7, WEB),
        (labelled, 2, WEB),
        (labelled, 7, MAIL),
        (ahead, 5, ()),
    ]
    observations.replace_days(news.id, metric, [Observation(*it) for it in given])

    assert list(measures.by_day(news, metric, most=2).items()) == [(totalled, 0), (labelled, of_both)]
    assert measures.by_day(news, metric) == daily(measures.values(news, metric), kind)
    assert overview()[0].goal.reason == measures.check(news, metric).reason


def test_a_long_run_counts_as_work_though_shorter_ones_came_and_went_during_it(make):
    news, now = make(), clock.now()
    for start, end in [(90, 30), (80, 79), (60, 59)]:
        times = {"started_at": now - timedelta(minutes=start), "ended_at": now - timedelta(minutes=end)}
        runs.start(Run(workflow_id=news.id, origin="elsewhere", status="ok", **times))

    assert [was_at_work(news.id, now - timedelta(minutes=ago)) for ago in (100, 40, 20)] == [False, True, False]


def test_pulses_writes_to_a_file_are_found_whatever_was_written_with_it(make):
    news, wanted = make(), "notes/links/a.md"
    beside = [[], ["notes/links/b.md"], ["notes/c.md"], ["d.md", "notes/c.md"]]
    for number, others in enumerate(beside):
        for names in (others, [wanted, *others]):
            changes.begin(Change(workflow_id=news.id, title="", files={name: [None, str(number)] for name in names}))
    changes.begin(Change(workflow_id=news.id, title="", files={wanted: [None, "the owner's"]}, by_owner=True))
    with writing() as session:  # as an earlier release stored it
        session.add(Change(workflow_id=news.id, title="", files={wanted: [None, "old"]}))

    assert sorted(after for _, after in changes.by_pulse(news.id, wanted)) == ["0", "1", "2", "3", "old"]


def test_a_long_backlog_is_known_to_its_end(make, tmp_path):
    news, file = make(), tmp_path / "backlog.csv"
    file.write_text("id,title,status\n" + "".join(f"{it},Fault {it},open\n" for it in range(1002)))
    old = read_backlog(file, str)
    backlog.bring_in(news.id, old[:-1])

    assert backlog.unknown(news.id, old) == old[-1:]
