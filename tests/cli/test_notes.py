import os

import pytest

from prefect_pulse.ledger.views.reports import MOST_REPORTS
from prefect_pulse.policy.modules import TITLES

DAY = 86400


def listed(cli, workflow):
    return [report["name"] for report in cli("notes", workflow.id, "--json").json["reports"]]


def test_old_reports_are_listed_newest_first_beside_the_reviews(cli, make):
    days = {"pulse/a.md": 2, "pulse/reviews/b.MD": 3, "pulse/c.md": 1}
    news = make(files=dict.fromkeys(days, "# Review"))
    for name, day in days.items():
        os.utime(news.folder / name, (0, day * DAY))

    assert listed(cli, news) == ["reviews/b.MD", "a.md", "c.md"]
    assert list(cli("notes", news.id, "--json").json) == [*TITLES, "reports"]
    assert "Old reports\n  - 1970-01-04  reviews/b.MD\n" in cli("notes", news.id).out
    assert "Old reports" not in cli("notes", news.id, "--module", "technical").out


def test_a_workflow_with_no_old_reports_has_no_heading_for_them(cli, make):
    news = make()

    assert listed(cli, news) == []
    assert "Old reports" not in cli("notes", news.id).out


def test_a_report_too_old_for_the_list_can_still_be_read(cli, make):
    news = make(files={f"pulse/{number}.md": f"Review {number}" for number in range(MOST_REPORTS + 1)})
    os.utime(news.folder / "pulse/7.md", (0, 0))

    names = listed(cli, news)

    assert (len(names), "7.md" in names) == (MOST_REPORTS, False)
    assert cli("notes", news.id, "--report", "7.md").out == "Review 7\n"


def test_a_report_is_shown_as_text(cli, make):
    news = make(files={"pulse/march.md": "# March\r\n\x1b[2J<b>Slow</b>\r\n"})

    assert cli("notes", news.id, "--report", "pulse/march.md").out == "# March\n<b>Slow</b>\n"
    assert cli("notes", news.id, "--report", "march.md", "--json").json["text"] == "# March\n<b>Slow</b>\n"
    assert 'Did you mean "march.md"?' in cli("notes", news.id, "--report", "march").err


@pytest.mark.parametrize(
    "name", ["work/draft.md", ".hidden.md", "payroll.md", "data.csv", "out.md", "in.md", "away/far.md", "../soul.md"]
)
def test_what_is_private_outside_or_not_a_report_is_neither_listed_nor_read(cli, make, tmp_path, name):
    names = ("ok.md", "work/draft.md", ".hidden.md", "payroll.md", "data.csv")
    news = make(files={f"pulse/{name}": "text" for name in names}, private=["payroll.md"])
    (tmp_path / "far.md").write_text("text")
    for link, target in {"out.md": tmp_path / "far.md", "in.md": "payroll.md", "away": tmp_path}.items():
        (news.folder / "pulse" / link).symlink_to(target)

    reply = cli("notes", news.id, "--report", name)

    assert (reply.code, reply.out, listed(cli, news)) == (2, "", ["ok.md"])
