from datetime import date

import pytest

from prefect_pulse.metrics.observation import Observation
from prefect_pulse.metrics.series import daily

MONDAY, TUESDAY = date(2027, 1, 4), date(2027, 1, 5)
CHANNELS = [Observation(MONDAY, 10, (("channel", "mail"),)), Observation(MONDAY, 30, (("channel", "web"),))]


@pytest.mark.parametrize(("kind", "expected"), [("flow", 40), ("level", 40), ("rate", 20)])
def test_labelled_values_add_up_unless_they_are_rates(kind, expected):
    assert daily(CHANNELS, kind) == {MONDAY: expected}


def test_an_unlabelled_value_is_the_total_even_when_it_is_zero():
    assert daily([Observation(MONDAY, 0), *CHANNELS], "flow") == {MONDAY: 0}


def test_days_come_in_order():
    values = daily([Observation(TUESDAY, 1, (("channel", "web"),)), Observation(MONDAY, 2)], "flow")
    assert list(values.items()) == [(MONDAY, 2), (TUESDAY, 1)]
