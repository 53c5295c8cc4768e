"""The page's rules, as pure functions."""

from datetime import date, time, timedelta
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefect_pulse.app.web.pages import diffs
from prefect_pulse.app.web.pages.cards import ShownDraft
from prefect_pulse.app.web.pages.chart import PIN_WIDTH, chart
from prefect_pulse.app.web.pages.payload import Piece, pieces
from prefect_pulse.app.web.pages.reader import markdown
from prefect_pulse.app.web.pages.weekly import Weekly, weekly
from prefect_pulse.ledger.tables import WorkItem
from prefect_pulse.ledger.views.trend import Trend
from prefect_pulse.workflow.metric import Metric

TODAY = date(2027, 3, 1)


def drawn(values, work_days=(), **metric):
    by_day = {TODAY - timedelta(ago): values[ago] for ago in sorted(values, reverse=True)}
    work = [WorkItem(workflow_id="w", title="", status="done", since=TODAY - timedelta(ago)) for ago in work_days]
    return chart(Trend(Metric(id="m", **metric), TODAY, by_day, work))


@pytest.mark.parametrize(
    ("days", "lengths"),
    [([9, 8, 7, 5, 4, 2], [3, 2, 1]), ([35, 28, 21, 7, 0], [3, 2]), ([90, 59, 31, 0], [4]), ([3], [1])],
)
def test_a_missing_day_or_week_is_a_gap_and_zero_is_not(days, lengths):
    assert [len(it) for it in drawn(dict.fromkeys(days, 0)).stretches] == lengths


def test_the_target_is_in_the_chart_unless_that_would_flatten_the_values():
    near, far = (drawn({1: 10, 0: 20}, target=target) for target in (40, 10_000))

    assert ([text for _, text in near.levels], near.target_y) == (["0", "10", "20", "30", "40"], 0)
    assert ([text for _, text in far.levels], far.target_y) == (["0", "5", "10", "15", "20"], None)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.dictionaries(st.integers(0, 400), st.floats(-1e15, 1e15), min_size=1, max_size=5),
    st.lists(st.integers(0, 90), max_size=9).map(lambda days: sorted(days, reverse=True)),
    st.sampled_from(["flow", "level", "rate"]),
    st.none() | st.floats(-1e15, 1e15),
)
def test_whatever_the_values_all_is_inside_the_chart_and_no_pin_hides_another(values, work_days, kind, target):
    found = drawn(values, work_days, kind=kind, target=target)

    heads = [pin.head_x for pin in found.pins]
    assert all(0 <= place <= 100 for points in found.stretches for point in points for place in (*point, *heads))
    assert all(later - head >= PIN_WIDTH - 0.11 for head, later in pairwise(heads))
    assert len({text for _, text in found.levels}) == len(found.levels) > 1
    assert len(found.pins) + len(found.earlier) == len(work_days)


def test_a_payload_is_split_into_facts_values_quotes_and_diffs_and_loses_nothing():
    diff = ["--- a", "+++ a", "@@ -1 +1 @@", "-> old", "+new"]

    assert pieces(['crm: mail {"to": "a\\nb", "n": [1]}', "> --- one", "> ", *diff, "It reads {x}"]) == [
        Piece("fact", ["crm: mail:"], {"to": "a\nb", "n": "[1]"}),
        Piece("quote", ["--- one", ""]),
        Piece("diff", diff),
        Piece("fact", ["It reads {x}"]),
    ]


def test_a_removed_line_that_looks_like_a_header_is_still_shown_as_removed():
    diff = "--- a/q.sql\n+++ b/q.sql\n@@ -1 +1 @@\n--- old\n+++ new\n"

    assert list(diffs.lines(diff)) == [("file", "q.sql"), ("removed", "-- old"), ("added", "++ new")]


def test_a_browsers_line_endings_are_no_edit_and_an_edit_keeps_the_drafts_own():
    assert ShownDraft("a\nb\n", can_edit=True).edited("a\r\nb\r\n") is None
    assert ShownDraft("a\r\nb", can_edit=True).edited("a\nc") == b"a\r\nc"


def test_markdown_keeps_its_structure_and_only_safe_links():
    html = markdown("# Hi\n[a](https://example.org) [b](javascript:alert(1)) [c](file:///etc) <b>")

    assert html.count("href") == html.count('<a href="https://example.org" rel="noopener noreferrer">') == 1
    assert html.startswith("<h2>Hi</h2>")
    assert "&lt;b&gt;" in html


def test_days_and_a_time_are_a_cron_expression_and_back():
    assert weekly(Weekly(["THU", "MON"], time(7, 5)).cron) == Weekly(["MON", "THU"], time(7, 5))
    assert [weekly(cron) for cron in ("0 7 1 * *", "0 7,9 * * MON", "0 7 * * MON-FRI")] == [None] * 3
