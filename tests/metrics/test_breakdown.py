import csv
import json
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefect_pulse.metrics.breakdown import break_down
from prefect_pulse.metrics.observation import Observation
from prefect_pulse.workflow.metric import Metric
from tests.real_data import DATA, needs_real_data

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

MONDAY = date(2026, 1, 5)
TOPICS = ["python", "rust", "go", "zig"]


@pytest.fixture
def chance():
    return np.random.default_rng(0)


def observed(values, labels=None, dimension="topic", every=1):
    return [
        Observation(
            MONDAY + timedelta(days=day * every),
            float(value),
            () if labels is None else ((dimension, str(labels[day])),),
        )
        for day, value in enumerate(values)
    ]


def channels(**series):
    return [row for name, values in series.items() for row in observed(values, [name] * len(values), "channel")]


def broken_down(observations, kind="flow"):
    return break_down(Metric(id="signups", name="Sign-ups", kind=kind), observations)


def named(observations, kind="flow"):
    return [(found.dimension, found.group, found.direction) for found in broken_down(observations, kind).differences]


def drifting(chance, days=365, memory=0.9):
    return 100 + np.convolve(chance.normal(size=days + 99), memory ** np.arange(100), "valid")


def test_a_better_topic_is_named_with_its_figures_and_the_others_are_not(chance):
    topics = chance.choice(TOPICS, 52)
    result = broken_down(observed(np.where(topics == "rust", 45, 30), topics, every=7))
    assert [(found.group, found.days) for found in result.differences] == [("rust", (topics == "rust").sum())]
    assert result.headline == (
        'Sign-ups is higher for topic "rust": typically 45, against 30 for the rest. '
        "Found 1 difference beyond chance in 4 comparisons over 52 days."
    )
    assert f"| rust | 45 | 30 | {result.differences[0].days} | under 0.001 | higher |" in result.markdown()


def test_two_channels_are_one_comparison_and_the_higher_is_named(chance):
    rows = channels(mail=chance.poisson(10, 60), web=chance.poisson(20, 60))
    assert named(rows) == [("channel", "web", "higher")]
    assert broken_down(rows).comparisons == 1 + 7


def test_a_level_is_compared_by_its_gains_and_not_by_its_size(chance):
    rows = channels(old=9000 + chance.poisson(2, 90).cumsum(), new=chance.poisson(10, 90).cumsum())
    strongest = broken_down(rows, "level").differences[0]
    assert (strongest.group, round(strongest.typical), round(strongest.rest)) == ("new", 10, 2)


def test_a_topic_gets_the_gain_of_a_level_on_its_day(chance):
    topics = chance.choice(TOPICS, 120)
    totals = chance.poisson(np.where(topics == "go", 30, 10)).cumsum()
    assert named(observed(totals, topics), "level") == [("topic", "go", "higher")]


def test_a_gain_over_the_weekend_is_not_credited_to_monday():
    assert named([row for row in observed(range(0, 2000, 10)) if row.day.weekday() < 5], "level") == []


def test_a_topic_kept_mostly_for_sundays_is_not_blamed_for_them(chance):
    sunday = np.arange(364) % 7 == 6
    topics = np.where(chance.random(364) < np.where(sunday, 0.9, 0.05), "essay", "news")
    assert named(observed(chance.poisson(np.where(sunday, 20, 60)), topics)) == [("weekday", "Sunday", "lower")]


@pytest.mark.parametrize("values", [np.arange(300), 1.02 ** np.arange(300), np.arange(300) >= 150, np.zeros(300)])
@pytest.mark.parametrize("stretch", [30, 150])
def test_labels_that_follow_a_trend_or_a_step_earn_no_credit(values, stretch):
    result = broken_down(observed(values, np.arange(300) // stretch % 2))
    assert result.headline.startswith("Nothing differs by more than chance")


def test_drift_is_seldom_read_as_a_difference_between_labels(chance):
    in_turn = [observed(drifting(chance), chance.choice(TOPICS, 53).repeat(7)) for _ in range(60)]
    side_by_side = [channels(mail=drifting(chance), web=drifting(chance)) for _ in range(60)]
    for trials in (in_turn, side_by_side):
        assert sum(any(dimension != "weekday" for dimension, _, _ in named(rows)) for rows in trials) <= 3


def test_a_rare_label_is_not_named_for_one_lucky_day():
    labels = ["rare" if day % 80 == 10 else "usual" for day in range(365)]
    assert named(observed([day in (10, 123, 200, 301) for day in range(365)], labels)) == []


@pytest.mark.parametrize("days", [0, 1, 10])
def test_too_little_data_says_so(days):
    assert broken_down(observed(range(days))).headline.startswith(
        f"Too little data to compare labels or weekdays: {days} day"
    )


def test_only_the_latest_year_counts():
    result = broken_down(observed([50 * (day % 7 == 0 and day < 700) for day in range(1100)]))
    assert (result.days, result.differences) == (365, [])


def test_the_order_of_observations_does_not_matter(chance):
    rows = observed(drifting(chance), chance.integers(30, size=365))
    assert broken_down(rows) == broken_down(rows[::-1])


def test_labels_are_escaped_and_bounded(chance):
    pages = {f"<b>|[{page}](x)\n# {'long' * 99}": chance.poisson(5, 8) for page in range(2000)}
    result = broken_down(channels(**pages))
    assert result.comparisons == 12
    assert result.markdown().count(r"| \<b\>\|\[") == 12
    assert len(result.markdown()) < 3000


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    cells=st.dictionaries(st.tuples(st.integers(0, 40), st.sampled_from("abc")), st.floats(-1e12, 1e12), min_size=25),
    kind=st.sampled_from(["flow", "level", "rate"]),
)
def test_ragged_data_gives_finite_figures(cells, kind):
    rows = [Observation(MONDAY + timedelta(days=day), value, (("k", label),)) for (day, label), value in cells.items()]
    for group in broken_down(rows, kind).groups:
        assert np.isfinite([group.typical, group.rest]).all()
        assert 0 < group.p <= 1


def real(name):
    with (DATA / "series" / name).open() as file:
        return [Observation(date.fromisoformat(row["date"]), float(row["value"])) for row in csv.DictReader(file)][
            -365:
        ]


@pytest.fixture(scope="module")
def real_series():
    return [(real(entry["file"]), entry["kind"]) for entry in json.loads((DATA / "series" / "index.json").read_text())]


def with_topics(rows, topics):
    return [row._replace(labels=(("topic", str(topic)),)) for row, topic in zip(rows, topics, strict=True)]


@needs_real_data
@pytest.mark.parametrize(("every", "shuffles"), [(1, 8), (7, 40)])
def test_shuffled_labels_on_real_series_are_named_at_most_one_time_in_twenty(real_series, chance, every, shuffles):
    trials = [
        named(with_topics(rows[::every], chance.choice(TOPICS, len(rows[::every]))), kind)
        for rows, kind in real_series * shuffles
    ]
    assert np.mean([any(dimension == "topic" for dimension, _, _ in found) for found in trials]) <= 0.05


@needs_real_data
def test_a_topic_planted_in_real_series_is_found(real_series, chance):
    found = []
    for rows, kind in (series for series in real_series if series[1] != "level"):
        topics = chance.choice(TOPICS, len(rows))
        planted = [
            row._replace(value=row.value * (1.3 if topic == "go" else 1))
            for row, topic in zip(rows, topics, strict=True)
        ]
        found.append(("topic", "go", "higher") in named(with_topics(planted, topics), kind))
    assert np.mean(found) >= 0.8


@needs_real_data
@pytest.mark.parametrize(
    "name", ["npm__electron.csv", "mta__staten_island_riders.csv", "fivethirtyeight__sandy_311_calls.csv"]
)
def test_real_weekends_are_the_strongest_differences(name):
    assert set(named(real(name))[:2]) == {("weekday", "Saturday", "lower"), ("weekday", "Sunday", "lower")}
