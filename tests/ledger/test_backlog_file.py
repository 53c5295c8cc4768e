import json

import pytest

from prefect_pulse.errors import InputError
from prefect_pulse.ledger.backlog_file import MAX_DETAIL, MAX_ISSUES, read_backlog
from prefect_pulse.ledger.backlog_records import MAX_BYTES
from prefect_pulse.policy.redaction import Redactor

ISSUES = [
    {"id": 1, "title": "Café feed is slow", "status": "open", "step": "collect", "detail": "Slow, at times"},
    {"id": 2, "title": "Odd subject", "status": "awaiting_run", "finding": "nothing wrong"},
]
CSV = (
    "id,title,status,step,detail,finding\n"
    '1,Café feed is slow,open,collect,"Slow, at times",\n'
    "2,Odd subject,awaiting_run,,,nothing wrong\n"
)
SPREADSHEET = (
    "Backlog, March;;;;;\r\n\r\n"
    "Review finding;Issue ID;SUMMARY;Disposition;Step name;Description\r\n"
    ";1;Café feed is slow;Open;collect;Slow, at times\r\n;;;;;\r\n"
    "nothing wrong;2; Odd subject ;Awaiting run\r\n"
)


@pytest.fixture
def read(tmp_path):
    def read(content, name="old.json", secrets=()):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_backlog(tmp_path / name, Redactor(secrets))

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("old.json", {"version": 2, "issues": ISSUES, "reviewers": [{"name": "technical"}]}),
        ("old.json", {"tags": ["old"], "rows": ISSUES}),
        ("old.JSON", json.dumps(ISSUES, ensure_ascii=False).encode("utf-16")),
        ("old.jsonl", "\n\n".join(map(json.dumps, ISSUES))),
        ("old.csv", CSV),
        ("old.csv", SPREADSHEET.encode("cp1252")),
    ],
)
def test_a_backlog_reads_the_same_however_it_was_saved(read, name, content):
    found = read(content, name)

    assert [(old.title, old.step, old.detail, old.status, old.found_nothing) for old in found] == [
        ("Café feed is slow", "collect", "Slow, at times", "open", False),
        ("Odd subject", None, "Its review found: nothing wrong", "awaiting_run", True),
    ]
    assert found == read(ISSUES)


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"status": "Won't fix"}, "not_a_problem"),
        ({"state": "closed", "disposition": "not_a_problem"}, "not_a_problem"),
        ({"state": "closed", "disposition": "blocked"}, "fixed"),
        ({"state": "open", "disposition": "Evidence-Wait"}, "evidence_wait"),
        ({"state": "open", "labels": ["bug", "proposal_only"]}, "proposal_only"),
        ({"state": "open", "labels": ["duplicate"]}, "open"),
        ({"status": "user_decision"}, "open"),
    ],
)
def test_the_status_that_says_most_counts(read, fields, status):
    assert [old.status for old in read({"title": "Slow"} | fields)] == [status]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"found_nothing": True}, True),
        ({"finding": "No issues found."}, True),
        ({"review": {"finding": "none"}}, True),
        ({"finding": "none", "found_nothing": "no"}, False),
        ({"finding": "Nothing wrong but the dates"}, False),
        ({"finding": ""}, False),
    ],
)
def test_a_review_found_nothing_only_when_the_file_says_so_outright(read, fields, expected):
    assert read([{"title": "Slow", "status": "blocked"} | fields])[0].found_nothing is expected


def test_an_issue_is_told_by_its_id_step_and_title(read):
    slow = {"id": 1, "title": "Slow", "status": "open"}

    found = read(
        [
            slow,
            slow | {"title": " ＳLOW", "id": 1.0},
            slow | {"id": 2},
            slow | {"step": "send"},
            slow | {"title": "Late"},
        ]
    )

    assert [(old.title, old.step) for old in found] == [
        ("Slow", None),
        ("Slow", None),
        ("Slow", "send"),
        ("Late", None),
    ]


def test_text_is_redacted_before_it_is_cut_short(read):
    issue = {"title": "a" * 290 + " swordfish-pie\x1b[2J \ud800", "detail": "swordfish-pie " * 9000, "status": "open"}

    [old] = read([issue | {"step": "swordfish-pie"}], secrets=["swordfish-pie"])

    assert (old.title[290:], old.step, len(old.detail)) == (" [hidden]…", "[hidden]", MAX_DETAIL)
    assert "sword" not in old.detail


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("old.csv", "title,status\nSlow,open\n\nLate,blokced\n", 'line 4: "blokced" is not a status.*"blocked"'),
        ("old.csv", "title,status\nSlow,\n", 'line 2: there is no "status"'),
        ("old.csv", "title,status\n,open\n", 'line 2 has no "title"'),
        ("old.csv", "status,title\nopen,Slow, at times\n", "line 2: more cells than headings"),
        ("old.csv", "title,status\nSlow,open\nSlow,fixed\n", "line 3: the same issue stands above"),
        ("old.csv", "title,status,disposition\nSlow,open,fixed\n", "line 2: one status says that it is open"),
        ("old.csv", "title,status,found nothing\nSlow,blocked,maybe\n", '"maybe". Write true or false'),
        ("old.csv", "date,visits\n2026-01-01,3\n", "no header row"),
        ("old.json", '[{"title": "Slow", "status": "open"}, "Late"]', "issue 2 is not an object"),
        ("old.json", '{"open": [{}], "closed": [{}]}', "several lists"),
        ("old.jsonl", '{"title": "Slow", "status": "open"}\n{"title"}', "line 2, column 9"),
        ("old.json", b'["caf\xe9"]', "not UTF-8"),
        ("old.json", " ", "is empty"),
        pytest.param("old.json", "[" * 100_000, "too deep", id="deep"),
        pytest.param("old.json", " " * (MAX_BYTES + 1), "limit of 10 MB", id="large"),
        pytest.param("old.csv", "title,status\n" + "Slow,open\n" * (MAX_ISSUES + 1), "5,000 issues", id="many"),
    ],
)
def test_a_wrong_file_is_refused_with_the_place_and_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize(("separator", "detail"), [(";", "a, 1\nb, 2\nc, 3"), (",", "Runs\n| a | 1 |\n| b | 2 |")])
def test_the_header_tells_the_separator_whatever_the_details_hold(read, separator, detail):
    text = "title,status,detail\nSlow,open,".replace(",", separator) + f'"{detail}"\n'

    assert [old.detail for old in read(text, "old.csv")] == [detail]
