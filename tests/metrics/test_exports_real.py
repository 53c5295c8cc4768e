import json

import pytest

from prefect_pulse.errors import InputError
from prefect_pulse.metrics.exports.reading import read_export
from prefect_pulse.workflow.metric import ExportOptions
from tests.real_data import DATA, needs_real_data

pytestmark = needs_real_data

EXPORTS = DATA / "exports"
EXPECTED = json.loads((EXPORTS / "expected.json").read_text()) if EXPORTS.is_dir() else []


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda expected: expected["file"])
def test_a_real_export_is_read_given_only_its_column(expected):
    export = read_export(EXPORTS / expected["file"], ExportOptions(column=expected["metric_column"]), "flow")

    days = [str(each.day) for each in export.observations]
    assert (export.date_column, export.rows) == (expected["date_column"], expected["rows"])
    assert (days[0], days[-1], len(days)) == (expected["first"], expected["last"], expected["distinct_dates"])
    assert sum(each.value for each in export.observations) == pytest.approx(float(expected["sum"]), abs=1e-6)


def test_payments_in_several_currencies_are_read_only_with_the_currency_as_a_label():
    path = EXPORTS / "stripe_payments.csv"
    with pytest.raises(InputError, match=r'line 3: "Amount" mixes currencies \(usd and eur\).*"Currency" to --label'):
        read_export(path, ExportOptions(column="Amount"), "flow")

    export = read_export(path, ExportOptions(column="Amount", labels=["Currency"]), "flow")
    assert {each.labels[0][1] for each in export.observations} == {"eur", "mxn", "usd"}
    assert read_export(path, ExportOptions(column="Fee"), "flow").rows == 622
