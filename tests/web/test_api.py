import re
from datetime import timedelta

import pytest

from prefect_pulse.app import background
from prefect_pulse.app.web.api.reports import MAX_LOG_BYTES
from prefect_pulse.ledger import concerns, decisions, leases, outbox, runs, workflows
from prefect_pulse.policy.actions import RunSteps, StartTest
from prefect_pulse.tasks.notify import deliver
from tests.tasks.test_notify import Webhook, serving
from tests.waiting import eventually
from tests.web.api_ledger import SEND, WORK, ask, repair_in_force

NEWS = "/api/workflows/news"
VALUES = f"{NEWS}/metrics/signups/values"
SECRET = "a-secret-of-the-step"


@pytest.fixture
def news(make, monkeypatch):
    monkeypatch.setenv("MAIL_KEY", SECRET)
    undeclared = {"id": "send", "run": SEND["run"], "needs": SEND["needs"], "secrets": ["MAIL_KEY"]}
    workflow = make([undeclared], files={"issue.md": "Hello.\n"}, metrics=[{"id": "signups"}])
    ask(workflow, RunSteps(steps=["send"], purpose="extra"))
    return workflow


def settled(site, ref):
    def read():
        decision = site.owner.get(f"/api/decisions/{ref}").json()
        return decision if decision["state"] not in ("answered", "applying") else None

    return eventually(read)


def test_the_status_is_what_the_command_prints_and_the_list_counts_what_needs_you(site, news, cli):
    assert site.owner.get(f"{NEWS}/status").json() == cli("status", "news", "--json").json
    assert [(it["id"], it["needs_you"]) for it in site.owner.get("/api/workflows").json()] == [("news", 1)]


def test_an_edited_draft_is_approved_with_its_step_declared_and_is_sent_once(site, news):
    [decision] = site.owner.get(f"{NEWS}/decisions").json()
    assert (decision["id"], decision["draft"], decision["shown"][-1]) == ("d1", "issue.md", "> Hello.")
    answer = {"option": "approve", "draft": "Hello, friend.\n", "declare": "outward", "note": f"Use {SECRET}"}

    first, second = (site.owner.post("/api/decisions/d1/answer", json=answer) for _ in range(2))

    assert (first.status_code, first.json()["state"], first.json()["note"]) == (202, "answered", "Use [hidden]")
    assert (second.status_code, settled(site, "d1")["state"]) == (400, "applied")
    assert (news.folder / "sent").read_text() == "Hello, friend.\n"
    assert workflows.open_by_id("news").plan.step("send").effects == "outward"


def test_an_answer_sets_the_length_of_a_test_and_is_stored_while_a_run_holds_the_folder(site, make):
    news = make(soul="## Rules\n- Keep it short.\n")
    ask(news, StartTest(rule="Keep it short.", wording="Go long.", route=None, runs=5))
    ask(news, RunSteps(steps=["work"], purpose="extra"), "Run it again?")

    assert site.owner.post("/api/decisions/d1/answer", json={"option": "approve", "runs": 2}).status_code == 202
    assert decisions.get("d1").chosen.action.runs == 2
    settled(site, "d1")
    with leases.held(leases.folder_lease("news")):
        assert site.owner.post("/api/decisions/d2/answer", json={"option": "approve"}).status_code == 202
        assert site.owner.get("/api/decisions/d2").json()["outcome"] == ""
    assert settled(site, "d2")["outcome"] == "Run r1: ok."


def test_run_now_returns_at_once_is_not_started_twice_and_leaves_its_review(site, news, cli):
    with leases.held(leases.folder_lease("news")):
        replies = [site.owner.post(f"{NEWS}/passes", json={"module": "technical"}) for _ in range(2)]
    background.finish()

    history = site.owner.get(f"{NEWS}/reviews").json()
    assert [reply.status_code for reply in replies] == [202, 409]
    assert [(note["run"], note["finished"]) for note in history["technical_review"]] == [("p1", True)]
    assert history | {"reports": []} == cli("notes", "news", "--json").json
    assert list(site.owner.get(f"{NEWS}/reviews?module=drift&limit=1").json()) == ["plan_drift_review"]


def test_a_reported_run_keeps_the_end_of_a_long_log_with_its_secret_hidden(site, news):
    log = [b"CONCERNS: two rows were skipped\n", *[b"row\n" * 500_000] * 3, f"KeyError: {SECRET}\n".encode()]

    reply = site.reporter.post(f"{NEWS}/runs?step=send&exit=3", content=iter(log))

    assert (reply.status_code, reply.json()) == (201, {"id": "r1", "status": "failed"})
    assert runs.steps_of(runs.last("news"))[0].reason == "exited with code 3: KeyError: [hidden]"
    assert [lead.text for lead in concerns.leads("news")] == ["two rows were skipped"]
    assert site.reporter.post(f"{NEWS}/runs?step=send&exit=0").json() == {"id": "r2", "status": "ok"}


def test_a_log_over_the_limit_records_nothing(site, news):
    log = (b"x" * (1 << 20) for _ in range((MAX_LOG_BYTES >> 20) + 1))

    assert site.reporter.post(f"{NEWS}/runs?step=send&exit=0", content=log).status_code == 413
    assert runs.last("news") is None


def test_reported_values_are_read_back_as_the_command_shows_them(site, news, cli):
    today, before = str(news.today()), str(news.today() - timedelta(1))
    sent = [{"value": 4, "date": before}, {"value": 1, "labels": {"topic": "rust"}}, {"value": 2, "labels": {"t": "c"}}]

    assert [site.reporter.post(VALUES, json=body).status_code for body in [*sent, sent[0]]] == [201] * 4

    found = site.owner.get(VALUES).json()
    assert found["observations"] == [{"date": before, "value": 4}, {"date": today, "value": 3}]
    assert found == cli("metric", "show", "news", "signups", "--json").json


def test_a_fast_request_pulls_the_next_pass_earlier(site, make):
    make()
    site.owner.post(f"{NEWS}/passes")
    background.finish()
    before = site.owner.get(f"{NEWS}/status").json()["next_pulse"]

    reply = site.reporter.post(f"{NEWS}/fast-requests", json={"reason": "we launched today"})

    after = site.owner.get(f"{NEWS}/status").json()["next_pulse"]
    assert reply.json()["next_pulse_at"] == after["at"] < before["at"]
    assert "we launched today" in after["reason"]


def test_a_repair_is_listed_kept_and_undone_but_not_over_a_later_edit_unless_forced(site, make, cli):
    news = make([WORK], files={"work.sh": "exit 1\n"})
    repair_in_force(news, "work", "work.sh", "exit 1", "exit 0")
    script, listed = news.folder / "work.sh", site.owner.get(f"{NEWS}/issues").json()
    assert (listed, listed["closed"][0]["repair"]["can_keep"]) == (cli("issues", "news", "--json").json, True)

    assert site.owner.post("/api/repairs/f1/keep").json()["state"] == "written"
    assert script.read_text() == "exit 0\n"
    script.write_text("echo mine\n")
    assert (site.owner.post("/api/repairs/f1/undo").status_code, script.read_text()) == (409, "echo mine\n")
    assert site.owner.post("/api/repairs/f1/undo", json={"force": True}).json() == {"id": "f1", "title": "Mended."}
    assert (script.read_text(), len(site.owner.get(f"{NEWS}/issues").json()["open"])) == ("exit 1\n", 1)


def test_undoing_a_change_is_a_change_that_can_be_undone(site, news, cli):
    cli("autonomy", "news", "full")

    undone = site.owner.post("/api/changes/c1/undo").json()
    assert site.owner.get(f"{NEWS}/status").json()["autonomy"] == "run"
    site.owner.post(f"/api/changes/{undone['id']}/undo")
    assert site.owner.get(f"{NEWS}/status").json()["autonomy"] == "full"


def test_a_mistake_gets_its_cause_and_changes_nothing(site, news, make):
    make(id="off", pulse={"enabled": False})
    make(id="broken").folder.joinpath("plan.json").write_text("{,}")
    workflows.forget(make(id="old").id)
    mistakes = [
        ("/api/workflows/nwes/passes", "{}", 404, 'Did you mean "news"?'),
        ("/api/workflows/old/passes", "{}", 404, "no longer"),
        ("/api/workflows/broken/passes", "{}", 400, "plan.json line 1"),
        ("/api/workflows/off/passes", "{}", 400, "Pulse is off"),
        ("/api/workflows/off/fast-requests", '{"reason": "now"}', 400, "Pulse is off"),
        (f"{NEWS}/passes", '{"module": "tecnical"}', 400, "technical"),
        (f"{NEWS}/feedback", '{"text": "\\ud800"}', 422, "text"),
        (f"{NEWS}/feedback", "{", 422, "JSON"),
        (f"{NEWS}/runs?step=sned&exit=0", "", 400, 'Did you mean "send"?'),
        (f"{NEWS}/metrics/visits/values", '{"value": 1}', 404, 'no metric "visits"'),
        (VALUES, '{"value": NaN}', 422, "finite"),
        (VALUES, '{"value": true}', 422, "number"),
        (VALUES, '{"value": 1, "day": "2020-01-01"}', 422, "day"),
        (VALUES, '{"value": 1, "date": 0}', 422, "date"),
        (VALUES, '{"value": 1, "date": "2999-01-01"}', 400, "has not come yet"),
        ("/api/decisions/d9/answer", '{"option": "approve"}', 404, 'no decision "d9"'),
        ("/api/decisions/d1/answer", '{"option": "aprove"}', 400, 'Did you mean "approve"?'),
        ("/api/decisions/d1/answer", '{"option": "approve", "draft": ""}', 400, "empty"),
    ]

    for path, body, status, cause in mistakes:
        reply = site.owner.post(path, content=body, headers={"Content-Type": "application/json"})
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
    assert (decisions.get("d1").state, site.owner.get(VALUES).json()["observations"]) == ("open", [])


def test_the_reference_lists_every_operation_and_its_links_stay_on_the_page(site):
    document, page = site.owner.get("/api/openapi.json").json(), site.owner.get("/api").text
    operations = [f"{method.upper()} {path}" for path, methods in document["paths"].items() for method in methods]

    assert sorted(re.findall(r"<h3><code>(.*?)</code>", page)) == sorted(operations)
    assert set(re.findall(r'href="#(.*?)"', page)) <= set(re.findall(r' id="(.*?)"', page))
    assert {address[0] for address in re.findall(r'(?:href|src)="(.*?)"', page)} == {"/", "#"}


def test_a_notice_links_to_its_card_and_a_summary_to_the_page_with_no_credential(site, news, monkeypatch):
    outbox.post("news", "summary", "1 thing done", "A breakdown.")
    with serving(Webhook) as hook:
        monkeypatch.setenv("PULSE_NOTIFY", hook.url)
        deliver()

    assert [re.findall(r"http\S+", body) for _, body in hook.got] == [
        [f"{site.shared_url}/w/news#d1"],
        [f"{site.shared_url}/w/news"],
    ]
