import pytest

from prefect_pulse.errors import InputError

BY_METRIC = """Date,Metric name,Value
2024-03-13,Sign-ups,5
2024-03-13,Open rate,41%
2024-03-13,Revenue,$0.5
2024-03-14,Open rate,38%
2024-03-14,sign-ups,7
"""
ACCOUNTS = ["2024-03-13,shop,10", "2024-03-13,blog,1", "2024-03-14,shop,12", "2024-03-14,blog,2"]


@pytest.mark.parametrize("kind", ["flow", "level"])
def test_of_a_row_for_each_metric_only_this_metrics_are_read(read, kind):
    assert read(BY_METRIC, kind, names=("signups",)) == {"2024-03-13": 5, "2024-03-14": 7}


def test_rows_of_several_metrics_are_never_added_up(read):
    with pytest.raises(InputError, match='several metrics under "Metric name": "sign-ups", "Open rate" and "Revenue"'):
        read(BY_METRIC, names=("visits",))


@pytest.mark.parametrize("others", ["", "Visits,2024-03-13,100\n,2024-03-14,120\n"])
def test_a_pivot_table_names_each_metric_once(read, others):
    text = f"Metric,Date,Value\nSign-ups,2024-03-13,5\n,2024-03-14,7\n{others}"

    assert read(text, names=("signups",)) == {"2024-03-13": 5, "2024-03-14": 7}


def test_a_metric_may_be_called_total(read):
    text = "Date,Metric,Value\n2024-03-13,Total,10\n2024-03-13,Paid,4\n"

    assert (read(text, names=("total",)), read(text, names=("paid",))) == ({"2024-03-13": 10}, {"2024-03-13": 4})


def test_a_column_that_names_one_metric_throughout_changes_nothing(read):
    assert read("Date,KPI,Value\n2024-03-13,Visits,5\n2024-03-13,Visits,2\n", names=("traffic",)) == {"2024-03-13": 7}


@pytest.mark.parametrize(
    "rows", [ACCOUNTS, ACCOUNTS[::2] + ACCOUNTS[1::2], ACCOUNTS[:2], [*ACCOUNTS[:2], "2024-03-14,app,3", *ACCOUNTS[2:]]]
)
def test_a_level_with_a_row_for_each_account_is_not_taken_from_the_last_account(read, rows):
    with pytest.raises(InputError, match=r'each "Account", such as "shop" and "blog".*--label'):
        read("\n".join(["Date,Account,Followers", *rows]), "level")


def test_the_last_balance_of_a_statement_is_its_days_level(read):
    rows = ["2024-03-13,Rent,90", "2024-03-13,Tea,85", "2024-03-14,Tea,80", "2024-03-14,Sale,95"]

    assert read("\n".join(["Date,Payee,Balance", *rows]), "level") == {"2024-03-13": 85, "2024-03-14": 95}


def test_a_statements_credits_and_debits_are_not_two_accounts(read):
    rows = ["2024-03-13,Credit,20,120", "2024-03-13,Debit,-5,115", "2024-03-14,Credit,9,124", "2024-03-14,Debit,-4,120"]

    found = read("\n".join(["Date,Type,Amount,Balance", *rows]), "level", column="Balance")

    assert found == {"2024-03-13": 115, "2024-03-14": 120}


def test_readings_at_different_times_of_day_are_one_level(read):
    rows = [f"2024-03-{day} {hour}:00,{who},{hour}" for day in (13, 14) for hour, who in ((10, "early"), (17, "late"))]

    assert read("\n".join(["Date,Shift,Stock", *rows]), "level") == {"2024-03-13": 17, "2024-03-14": 17}


def test_accounts_that_are_numbers_are_told_from_hours_and_from_other_figures(read):
    def level(heading, *others):
        rows = [
            f"2024-03-{day},{other},{value}"
            for day, other, value in zip((13, 13, 14, 14), others, (10, 1, 12, 2), strict=True)
        ]
        return read("\n".join([f"Date,{heading},N", *rows]), "level", column="N")

    assert (
        level("Hour", 9, 17, 9, 17)
        == level("Time", *["08:00", "20:00"] * 2)
        == level("Amount", 5, 9, 11, 10)
        == {"2024-03-13": 1, "2024-03-14": 2}
    )
    with pytest.raises(InputError, match='each "Account", such as "101" and "102"'):
        level("Account", 101, 102, 101, 102)
