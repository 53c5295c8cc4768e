import json

import pytest

from prefect_pulse.ledger import news, observations
from tests.real_data import DATA, needs_real_data

EXPORTS = DATA / "exports"
EXPECTED = json.loads((EXPORTS / "expected.json").read_text()) if EXPORTS.is_dir() else []


@pytest.fixture
def workflow(make):
    return make(
        metrics=[{"id": "signups"}, {"id": "good", "source": {"builtin": "success_rate"}}],
        env_file=".env",
        private=["customers.csv"],
        files={".env": "MAIL_PASSWORD=correct-horse"},
    )


@pytest.fixture
def load(cli, workflow):
    def run(text, *flags, metric="signups", name="export.csv"):
        (workflow.folder / name).write_text(text)
        return cli("metric", "import", "news", metric, workflow.folder / name, *flags)

    return run


def shown(cli, metric="signups"):
    return {it["date"]: it["value"] for it in cli("metric", "show", "news", metric, "--json").json["observations"]}


@needs_real_data
@pytest.mark.parametrize("expected", EXPECTED, ids=lambda expected: expected["file"])
def test_a_real_export_gives_its_known_reading_and_a_second_import_changes_nothing(cli, workflow, expected):
    command = ["metric", "import", "news", "real", EXPORTS / expected["file"], "--column", expected["metric_column"]]
    assert cli(*command, "--json").json["changed"] == expected["distinct_dates"]
    values, told = shown(cli, "real"), news.last_id("news")

    assert (min(values), max(values), len(values)) == (expected["first"], expected["last"], expected["distinct_dates"])
    assert sum(values.values()) == pytest.approx(float(expected["sum"]), abs=1e-6)
    assert cli(*command, "--json").json["changed"] == 0
    assert (shown(cli, "real"), news.last_id("news")) == (values, told)


def test_zero_is_a_value_and_an_empty_cell_is_not(cli, load):
    load("Date,New\n2026-01-01,0\n2026-01-02,\n2026-01-03,4\n")
    cli("metric", "add", "news", "signups", "0", "--date", "4 Jan 2026")

    assert shown(cli) == {"2026-01-01": 0, "2026-01-03": 4, "2026-01-04": 0}


def test_a_later_export_replaces_the_days_that_it_has_and_keeps_the_rest(cli, load):
    load("Date,New\n2026-01-01,1\n2026-01-02,2\n")

    assert "New or changed: 2 days." in load("Date,New\n2026-01-02,5\n2026-01-03,3\n").out
    assert shown(cli) == {"2026-01-01": 1, "2026-01-02": 5, "2026-01-03": 3}


@pytest.mark.parametrize(
    ("text", "choice", "values"),
    [
        ("Date,Visits,Sales\n2026-01-01,1,2\n", ["--column", "Sales"], {"2026-01-01": 2}),
        ("Date,New\n01/02/2026,7\n", ["--date-order", "DMY"], {"2026-02-01": 7}),
        ("Date;New\n2026-01-01;1,234\n", ["--decimal", ","], {"2026-01-01": 1.234}),
        ("Paid,Shipped,New\n2026-01-01,2026-01-05,3\n", ["--date-column", "Shipped"], {"2026-01-05": 3}),
    ],
)
def test_an_ambiguous_export_names_the_flag_that_settles_it(cli, load, text, choice, values):
    refused = load(text)
    assert (refused.code, choice[0] in refused.err, shown(cli)) == (2, True, {})

    load(text, *choice)
    assert shown(cli) == values


def test_a_new_id_adds_a_metric_unless_it_looks_like_a_typo_or_the_file_is_unreadable(cli, load):
    text = "Date,Followers\n2026-01-01,10\n"

    assert 'Did you mean "signups"?' in load(text, metric="signup").err
    assert '"signups" is a flow' in load(text, "--kind", "level").err
    assert load("nothing", metric="visits").code == 2
    assert load(text, "--kind", "level", metric="fans").code == 0
    metrics = cli("goals", "news", "--json").json["metrics"]
    assert [(it["id"], it["name"], it["kind"]) for it in metrics[2:]] == [("fans", "Followers", "level")]


def test_days_that_have_not_come_are_pointed_out(load):
    assert "not counted yet: 1 day, from 2099-01-01" in load("Date,New\n2026-01-01,1\n2099-01-01,2\n").out


def test_an_import_says_which_labels_it_kept_and_hides_credentials_among_them(load):
    rows = ["blog,1", "correct-horse,2", f"ghp_{'a1' * 18},4"]
    reply = load("Date,Source,New\n" + "".join(f"2026-01-01,{row}\n" for row in rows), "--label", "Source")

    assert 'a model can read, from "Source": [hidden] and blog.' in reply.out
    assert {it.labels[0][1]: it.value for it in observations.history("news", "signups")} == {"blog": 1, "[hidden]": 6}


def test_a_private_file_gives_its_numbers_and_none_of_its_text(cli, load):
    text = "Date,Email,New\n2026-01-01,reader@example.org,1\n"

    assert "customers.csv is private" in load(text, "--label", "Email", name="customers.csv").err
    assert load(text, name="customers.csv").code == 0
    assert [(it.value, it.labels) for it in observations.history("news", "signups")] == [(1, ())]


def test_added_values_make_up_their_day_and_a_secret_is_no_label(cli, workflow):
    add = ["metric", "add", "news", "signups"]
    cli(*add, "9", "--label", "topic=python")
    cli(*add, "5", "--label", "topic=python")
    reply = cli(*add, "-2", "--label", "topic=correct-horse")

    assert reply.out.endswith("topic=[hidden]: -2\nWith its other values, that day stands at 3.\n")
    assert shown(cli) == {str(workflow.today()): 3}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["signups", "many"], "is not a number"),
        (["signups", "1,234"], "could be 1234 or 1.234"),
        (["signups", "1", "--date", "01/02/2026"], "2026-01-02 or 2026-02-01"),
        (["signups", "1", "--date", "2099-01-01"], "has not come yet"),
        (["signups", "1", "--date", "0027-01-01"], "is before 1900"),
        (["signups", "1", "--label", "python"], "NAME=VALUE"),
        (["signups", "1", "--label", "topic=a", "--label", "topic=b"], "two values"),
        (["good", "1"], "is built in"),
    ],
)
def test_a_doubtful_value_is_not_added(cli, workflow, arguments, message):
    reply = cli("metric", "add", "news", *arguments)

    assert (reply.code, shown(cli)) == (2, {})
    assert message in reply.err


def test_show_gives_the_goal_check_and_the_values_or_says_how_to_get_some(cli, workflow):
    assert "pulse metric import news signups FILE" in cli("metric", "show", "news", "signups").out
    cli("metric", "add", "news", "signups", "1234.5")

    lines = cli("metric", "show", "news", "signups").out.strip().splitlines()
    assert (lines[0], lines[-1].split()[-1]) == ("signups: no target", "1,234.5")
