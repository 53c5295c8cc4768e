"""The page over HTTP: what it shows, what it refuses, and what it weighs."""

import json
import re
from typing import get_args

import pytest
from bs4 import BeautifulSoup

from benchmarks.history import add_history
from prefect_pulse.app.web.pages.labels import LABELS
from prefect_pulse.app.web.pages.routes import STATIC
from prefect_pulse.ledger import changes, decisions, issues, leases, workflows
from prefect_pulse.ledger.tables import (
    DecisionState,
    Disposition,
    Pass,
    PassStatus,
    Repair,
    RepairState,
    Review,
    ReviewStatus,
    Run,
    WorkItem,
)
from prefect_pulse.metrics.effect import Verdict
from prefect_pulse.policy.actions import RunSteps
from prefect_pulse.policy.modules import GOAL_WORK, TECHNICAL
from prefect_pulse.policy.runs import Status
from tests.web.lively import PAGES, STEPS, add, ask_approval, lively

AS_THE_SCRIPT = {"HX-Request": "true"}
NO_EDITS = {"edits": [], "base": {}}


def read(site, path):
    reply = site.owner.get(path)
    assert not reply.is_server_error, path
    return BeautifulSoup(reply.text, "html.parser")


def words(part):
    return " ".join(part.get_text(" ").split())


def post(site, path, **fields):
    return site.owner.post(f"/w/news/{path}", data=fields, headers=AS_THE_SCRIPT)


def test_no_page_shows_an_id_or_a_command_for_something_that_it_has_a_button_for(site, make):
    lively(make)
    said = "Changed it. Run r4: ok. To take it back: pulse undo c1"
    decisions.settle(decisions.answer("d4", "approve", None), "applied", said)

    shown = {path: words(read(site, path).main) for path in PAGES}

    assert re.findall(r"\b[cdfiprw]\d+\b|pulse (?:undo|keep|answer)|_review", " ".join(shown.values())) == []
    assert "Applied You chose: Do it now Changed it. The run went well." in shown["/w/news"]
    assert "subject: 12 s a run before, 7 s a run expected Waiting to see the gain" in shown["/w/news/health"]
    assert "issue.md Today's tip. Here is today's tip. Undo" in shown["/w/news/changes/c1"]
    assert "Searched for: python newsletters that swap" in shown["/w/news/passes/3"]
    assert "Added a sign-up link to the footer" in shown["/w/news/metrics/signups"]
    assert "+42% (+28% to +57%) Worked" in shown["/w/news/metrics/signups"]
    assert re.fullmatch(
        r"http://127\.0\.0\.1:\d+/runs/flow-run/flow", read(site, "/w/news/passes/3").select_one("a.out")["href"]
    )


def test_every_state_that_the_ledger_knows_has_words_on_the_page(site, make):
    workflow, own = lively(make), {"workflow_id": "news"}
    settled = [state for state in get_args(DecisionState) if state != "open"]
    for state in settled:
        asked = ask_approval(workflow, state, "", RunSteps(steps=["send"], purpose="late"), module=TECHNICAL)
        decisions.settle(decisions.answer(asked.ref, "approve", None), state, f"It is {state}.")
    for state in get_args(RepairState):
        issue = issues.raise_issue("news", TECHNICAL, state, "send", state, "")
        add(Repair(issue_id=issue.id, key="", step="send", summary="", diff="", state=state, content=NO_EDITS, **own))
    ran = [add(Run(origin="retry", status=status, **own)) for status in get_args(Status)]
    with leases.held(leases.review_lease("news")) as holder:
        held = [add(Pass(kind="fix", holder=holder, **own)) for _ in get_args(ReviewStatus)]
        for row, status in zip(held, get_args(ReviewStatus), strict=True):
            add(Review(pass_id=row.id, module=TECHNICAL, status=status, due_reason="", note="Half.", **own))
        paths = ["", "/health?more=1", *(f"/runs/{it.id}" for it in ran), *(f"/passes/{it.id}" for it in held)]
        replies = [site.owner.get(f"/w/news{path}") for path in paths]

    assert {reply.status_code for reply in replies} == {200}
    assert "Pulse is fixing something" in replies[0].text
    assert replies[0].text.count("You chose: Do it now") == len(settled)
    assert set(LABELS) >= {
        word for it in (RepairState, ReviewStatus, PassStatus, Status, Disposition, Verdict) for word in get_args(it)
    }


def test_each_empty_state_says_what_to_do_next(site, make):
    assert "pulse init" in words(read(site, "/"))
    make(id="bare"), make(id="unfilled", metrics=[{"id": "clicks"}])
    (make(id="broken").folder / "plan.json").write_text('{"steps": [}')

    bare = read(site, "/w/bare")

    assert all(remedy in words(bare) for remedy in ("pulse goals bare", "PULSE_MODEL", "Choose Run now"))
    assert bare.select("#needs-you") == []
    assert "pulse metric import unfilled clicks" in words(read(site, "/w/unfilled"))
    assert all("plan.json line 1" in words(read(site, path)) for path in ("/", "/w/broken"))
    assert "pulse login" in site.stranger.get("/w/bare").text


def test_a_pass_shows_the_runs_and_the_work_that_it_started_and_what_waits(site, make):
    own = {"workflow_id": make().id}
    held, idle = (add(Pass(holder="", status="completed", **own)) for _ in range(2))
    add(Review(pass_id=held.id, module=GOAL_WORK, status="completed", due_reason="News.", waiting="Its turn.", **own))
    run = add(Run(origin="extra", status="ok", pass_id=held.id, **own))
    links = [run.ref, "https://example.org/post"]
    add(WorkItem(title="A post", status="done", started_in=held.id, links=links, **own))

    page = read(site, f"/w/news/passes/{held.id}")

    for part in ("Runs that it started", "Extra run by Pulse", "Started: A post The run example.org", "Its turn."):
        assert part in words(page)
    assert len(page.select(f'a[href="/w/news/runs/{run.id}"]')) == 2
    assert "Nothing was due." in words(read(site, "/w/news/passes").select_one(f'li:has(a[href$="/{idle.id}"])'))


def test_what_is_empty_or_too_long_to_show_says_so(site, make):
    sourced = {"id": "visits", "role": "primary", "source": {"file": "visits.csv"}}
    files = {"empty.md": "", "long.txt": "A line.\n" * 5000}
    own = {"workflow_id": make(files=files, metrics=[sourced], pulse={"autonomy": {"outward": "auto"}}).id}
    changes.note_act("news", "Sent a letter.", "send")
    for number in range(7):
        issue = issues.raise_issue("news", TECHNICAL, str(number), None, "It broke.", "")
    shown = {"summary": "Longer.", "diff": "+A line.\n" * 100, "seen": "It ran well.", "content": NO_EDITS}
    add(Repair(issue_id=issue.id, key="k", step="write", state="written", **shown, **own))
    issues.close(issues.Ending(issue.id, "fixed", "Longer."))
    issues.raise_issue("news", TECHNICAL, "last", None, "It broke.", "")

    expected = {
        "": ["once Pulse has read the metric's source", "also lets Pulse send and publish"],
        "/files/empty.md": ["This file is empty."],
        "/files/long.txt": ["Show all of it"],
        "/changes/c1": ["no change of text"],
        "/health": ["Show more"],
        "/health?issues=closed": ["more lines"],
        f"/issues/{issue.id}": ["It ran well."],
    }
    for path, parts in expected.items():
        said = words(read(site, f"/w/news{path}"))
        assert [part for part in parts if part not in said] == [], path


def test_the_reader_shows_no_private_file_nothing_outside_the_folder_and_no_secret(site, make, tmp_path):
    secret = "hunter2-0123456789"
    files = {".env": f"TOKEN={secret}", ".gitignore": "keys.txt", "keys.txt": "x", "notes.txt": f"Use {secret} here."}
    workflow = make(files=files | {"leads.csv": "x", "image.png": "\0"}, private=["leads.csv"])
    (tmp_path / "outside.md").write_text("Outside.")
    (workflow.folder / "out.md").symlink_to(tmp_path / "outside.md")
    (workflow.folder / "in.md").symlink_to(workflow.folder / ".env")
    refused = [".env", "keys.txt", "leads.csv", "out.md", "in.md", "%2e%2e/outside.md", f"{tmp_path}/outside.md"]

    for name in (*refused, "image.png", "missing.md", "%00", ""):
        assert site.owner.get(f"/w/news/files/{name}").status_code == 404, name
    assert re.fullmatch(r"Use \[\w+\] here\.", words(read(site, "/w/news/files/notes.txt").article))


def test_one_workflows_address_reaches_nothing_of_anothers(site, make):
    lively(make), make(id="other")
    stamp = read(site, "/w/news").select_one("#d2 [name=stamp]")["value"]

    reads = [site.owner.get(f"/w/other/{path}") for path in ("passes/1", "runs/1", "issues/1", "changes/f1")]
    answer = {"option": "keep", "stamp": stamp}
    acts = [site.owner.post(f"/w/other/{path}", data=answer) for path in ("decisions/d2", "keep/f1", "undo/f1")]
    workflows.forget("other")

    assert {reply.status_code for reply in (*reads, *acts, site.owner.get("/w/other"))} == {404}


def test_a_wrong_answer_or_setting_is_refused_in_a_sentence_and_changes_nothing(site, make):
    workflow = lively(make)
    before, page = workflow.text("workflow.json"), read(site, "/w/news")
    stamps = {ref: page.select_one(f"#{ref} [name=stamp]")["value"] for ref in ("d1", "d3")}

    replies = {
        "This changed while": post(site, "decisions/d1", option="approve", stamp=stamps["d3"]),
        "The edited draft is empty": post(site, "decisions/d1", option="approve", stamp=stamps["d1"], has_draft=1),
        "That answer needs your words": post(site, "decisions/d3", option="clarify", stamp=stamps["d3"]),
        '"often" is not valid here': post(site, "settings/schedule", how="cron", cron="often"),
        '"Mars" is not valid here': post(site, "settings/schedule", how="self", timezone="Mars"),
        "Say when": post(site, "settings/schedule", how="weekly", days="mon"),
        "Say when Pulse": post(site, "settings/schedule", how="cron", cron=" "),
        "per_pass: ": post(site, "settings/budget", per_pass="nan", per_month=1),
        "Goal Work runs whenever": post(site, "settings/automatic", module="strategic_review"),
    }

    assert {start: (it.is_client_error, it.text[: len(start)]) for start, it in replies.items()} == {
        start: (True, start) for start in replies
    }
    assert (workflow.text("workflow.json"), len(decisions.in_state("news", "open"))) == (before, 5)


def test_settings_write_the_pulse_block_and_leave_every_other_byte(site, make):
    workflow = make()
    start, end = '{ "label":"Mine",\r\n\t"id" : "news",\r\n\t"pulse": ', ',\r\n\t"metrics": [ ]\r\n}'
    (workflow.folder / "workflow.json").write_bytes(f"{start}{{}}{end}".encode())

    post(site, "settings/schedule", how="cron", cron="0 * * * *")
    post(site, "settings/autonomy", stop=0)

    saved = workflow.text("workflow.json")
    assert (saved[: len(start)], saved[-len(end) :]) == (start, end)
    assert json.loads(saved)["pulse"]["autonomy"]["run"] == "ask"
    assert "Pulse will skip some times that you set" in words(read(site, "/w/news"))


def test_a_long_draft_is_offered_whole_and_one_with_a_secret_cannot_be_edited(site, make):
    long = "A line of the draft.\n" * 1000
    files = {"pulse/work/long.md": long, "issue.md": "Use hunter2-0123456789.", ".env": "TOKEN=hunter2-0123456789"}
    workflow = make(STEPS, files=files)
    for title, inputs in (("Long", {"issue.md": "pulse/work/long.md"}), ("Secret", {})):
        ask_approval(workflow, title, "", RunSteps(steps=["send"], purpose="extra", inputs=inputs))

    page = read(site, "/w/news")
    whole = read(site, page.select_one("#d1 a")["href"])

    assert (page.select("[name=draft]"), "hunter2" in str(page)) == ([], False)
    assert whole.select_one("#d1-draft").text.lstrip() == long


def test_the_history_is_paged_with_nothing_missed_or_repeated(site, make):
    add_history(make(), 45)

    for kind in ("passes", "runs"):
        path, seen = "/w/news/health", []
        while path:
            page = read(site, path)
            seen += [int(link["href"].split("/")[-1]) for link in page.select(f'a.strong[href*="/{kind}/"]')]
            path = next((link["href"] for link in page.select(f'[href*="{kind}?before"]')), None)
        assert seen == list(range(45, 0, -1))


@pytest.mark.slow
def test_after_ten_years_every_page_with_all_of_the_assets_is_under_150_kb_uncompressed(site, make):
    add_history(lively(make), 3653)
    assets = sum(file.stat().st_size for file in STATIC.iterdir()) + len(site.owner.get("/zones").content)

    replies = [site.owner.get(path) for path in (*PAGES, "/w/news/passes/3000")]

    assert {reply.status_code for reply in replies} == {200}
    assert max(len(reply.content) for reply in replies) + assets < 150_000


@pytest.mark.slow
def test_a_page_left_open_cannot_answer_twice_or_start_a_pass_once_pulse_is_off(site, make):
    lively(make)
    stamp = read(site, "/w/news").select_one("#d1 [name=stamp]")["value"]
    decisions.answer("d1", "reject", None)
    post(site, "settings/enabled")

    late, started = post(site, "decisions/d1", option="approve", stamp=stamp), post(site, "now")

    assert (late.status_code, "meanwhile" in late.text, decisions.get("d1").answer) == (412, True, "reject")
    assert (started.is_client_error, started.text.startswith("Pulse is off")) == (True, True)


@pytest.mark.slow
def test_the_address_of_a_repair_leads_to_its_issue(site, make):
    lively(make)

    reply = site.owner.get("/w/news/changes/f1", follow_redirects=True)

    assert (reply.status_code, reply.url.path.rpartition("/")[0]) == (200, "/w/news/issues")
