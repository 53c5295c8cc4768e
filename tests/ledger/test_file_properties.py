"""What holds for any backlog, and for any rows in an archive."""

import csv
import io
import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import backlog
from prefect_pulse.ledger.archive import History
from prefect_pulse.ledger.backlog_file import PARKING_LABELS, OldIssue, read_backlog
from prefect_pulse.ledger.restoring import take_in
from prefect_pulse.ledger.tables import Issue
from tests.archived import dump
from tests.tasks.test_backup import live_a_little

seeded = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)

WORDS = st.text('ab ,;\t|"\n#é日', max_size=8)
ISSUES = st.fixed_dictionaries(
    {"title": WORDS.map("{}x".format), "status": st.sampled_from(["Open", "done", *PARKING_LABELS]), "detail": WORDS}
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["open", "", "\ud800", "i1", "2027-01-01T00:00:00"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["title", "status", "issues"]), inner),
    max_leaves=6,
)


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content)
        return read_backlog(tmp_path / name, str)

    return read


@seeded
@given(
    st.lists(ISSUES, min_size=1, max_size=4),
    st.permutations(["id", "title", "status", "detail"]),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_a_backlog_is_the_same_as_a_table_and_as_json(read, issues, columns, separator, encoding):
    issues = [issue | {"id": number} for number, issue in enumerate(issues)]
    table = csv.DictWriter(text := io.StringIO(), columns, delimiter=separator)
    table.writeheader()
    table.writerows(issues)

    found = read("old.csv", text.getvalue().encode(encoding))

    assert [old.title for old in found] == [" ".join(issue["title"].split()) for issue in issues]
    assert found == read("old.json", json.dumps(issues).encode(encoding))


@seeded
@given(VALUES.map(lambda value: json.dumps(value).encode()) | st.binary(), st.sampled_from(["old.json", "old.csv"]))
def test_any_file_gives_issues_that_can_be_stored_or_is_refused(read, content, name):
    with suppress(InputError):
        assert all(old.title.encode() for old in read(name, b"title,status\n" * name.endswith("csv") + content))


@settings(seeded, max_examples=15)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_any_text_in_a_row_comes_back_from_an_archive(make, tmp_path_factory, text):
    news = make()
    backlog.bring_in(news.id, [OldIssue(f"backlog/{text}", text, None, f"\n{text}\u2028", "open", False)])

    history = History(news.id, io.BytesIO(b"".join(dump(news.id))), tmp_path_factory.mktemp("spool"))

    assert (text, f"\n{text}\u2028") in [(row["title"], row["detail"]) for row in history.rows(Issue)]


@pytest.fixture
def rows(make):
    live_a_little(news := make())
    return [json.loads(line) for line in dump(news.id)]


@pytest.mark.slow
@settings(seeded, max_examples=100)
@given(VALUES, st.data())
def test_rows_with_a_wrong_value_are_restored_or_refused(rows, tmp_path_factory, monkeypatch, value, data):
    index = data.draw(st.integers(0, len(rows) - 1))
    table, values = rows[index]
    damaged = [*rows[:index], [table, values | {data.draw(st.sampled_from(list(values))): value}], *rows[index + 1 :]]
    try:
        history = History("news", (json.dumps(row).encode() for row in damaged), tmp_path_factory.mktemp("spool"))
    except ValueError:
        return
    monkeypatch.setenv("PULSE_HOME", str(home := tmp_path_factory.mktemp("other-home")))

    with suppress(InputError):
        assert take_in(history, home) == "restored"


@pytest.mark.parametrize("damage", [{"answered_at": "2027-01-01T00:00:00"}, {"asked": {}}])
def test_a_time_with_no_zone_or_a_question_with_no_options_is_refused(rows, tmp_path, monkeypatch, damage):
    lines = [json.dumps([table, values | damage if "asked" in values else values]).encode() for table, values in rows]
    monkeypatch.setenv("PULSE_HOME", str(tmp_path / "other-home"))

    with pytest.raises((ValueError, InputError), match=r"has no zone|do not fit together"):
        take_in(History("news", lines, tmp_path), tmp_path)
