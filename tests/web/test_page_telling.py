"""What the page must not leave unsaid, or say wrongly."""

from datetime import timedelta

from prefect_pulse import clock
from prefect_pulse.flows.apply_answer import apply_answer
from prefect_pulse.ledger import decisions, issues, outbox, work_items
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.tables import Charge, Pass, Review, Run, StepRun, WorkItem
from prefect_pulse.policy.actions import Option
from prefect_pulse.policy.modules import GOAL_WORK, TECHNICAL
from tests.web.conftest import served
from tests.web.lively import STEPS, add, ago, ask, ask_about_a_patch, lively
from tests.web.test_page_requests import read, words

OWN = {"workflow_id": "news"}


def ran(step, status, origin="owner", **said):
    run = add(Run(origin=origin, status=status, started_at=ago(minutes=9), **OWN))
    return add(StepRun(run_id=run.id, origin=origin, step=step, status=status, **OWN, **said))


def blame(issue_id, step_run):
    with writing():
        issues.by_id(issue_id).last_step_run_id = step_run.id


def test_a_failed_run_leads_the_tab_with_its_issue_until_a_run_goes_well(site, make):
    make(STEPS)
    issues.raise_issue("news", TECHNICAL, "other", "send", "Another fault of the same step", "")
    bad = ran("send", "failed", reason="exited with code 2")
    before_triage = words(read(site, "/w/news").select_one("#last-run"))
    blame(issues.raise_issue("news", TECHNICAL, "key", "send", "The mailer refused it", "").id, bad)
    failing, listed = read(site, "/w/news"), words(read(site, "/"))
    ran("send", "ok", "retry")
    retried = words(read(site, "/w/news").select_one("#last-run"))
    ran("send", "ok")

    assert before_triage.startswith("Last run: Failed, ")
    assert before_triage.endswith("Step “send” stopped with error 2")
    assert words(failing.select_one('#last-run [href="/w/news/issues/2"]')) == "The mailer refused it"
    assert failing.select_one("#week use")["href"].endswith("#alert")
    assert retried.endswith("That step has run well since.")
    assert read(site, "/w/news").select("#last-run") == []
    assert ("Last run went wrong" in listed, "went wrong" in words(read(site, "/"))) == (True, False)


def test_a_failed_run_whose_step_was_repaired_says_so(site, make):
    lively(make)
    blame(1, ran("collect", "failed"))

    assert words(read(site, "/w/news").select_one("#last-run")).endswith("That step has been repaired since.")


def test_an_alarm_and_an_answer_that_was_cut_off_count_as_needing_the_owner(site, make):
    lively(make)
    outbox.raise_alarm("news", "model", "The model's key was refused.")
    outbox.raise_alarm("news", "failing/send", "It has an open issue, which stands for it.")
    outbox.raise_alarm("news", "issue/2", "So has this.")
    decisions.begin_applying(decisions.answer("d1", "approve", None), "a process that has died")

    unswept, page, swept = (read(site, path) for path in ("/", "/w/news", "/"))

    assert (page.title.text[:4], words(page.select_one("#jump"))) == ("(6) ", "6 need you")
    assert [words(it.select_one(".lead")) for it in (unswept, swept)] == ["6 things need you."] * 2
    assert words(page.select_one("#d1 .badge")) == "Outcome unknown"


def test_an_outcome_is_unknown_unless_it_is_known_that_nothing_was_done(site, make):
    workflow = lively(make)
    decision = decisions.answer("d5", "approve", None)
    plan = workflow.text("plan.json")
    (workflow.folder / "plan.json").write_text("{")
    apply_answer(decision.ref, return_state=True)
    (workflow.folder / "plan.json").write_text(plan)
    never_began = words(read(site, "/w/news").select_one("#d5 .badge"))

    decisions.settle(decision, "unapplied", "It came back, in whatever words.")

    assert (never_began, words(read(site, "/w/news").select_one("#d5 .badge"))) == ("Not applied", "Outcome unknown")


def test_did_for_you_is_in_the_order_in_which_it_was_done_and_holds_a_new_verdict_on_old_work(site, make):
    today = make().today()
    for days in range(1, 13):
        add(WorkItem(title=f"{days}", status="done", since=today - timedelta(days), updated_at=ago(days=days), **OWN))
    work_items.record_verdict(work_items.find("news", "w12", None), "worked", {"reason": "It rose."})

    titles = [words(it) for it in read(site, "/w/news").select("#did-for-you h3")]

    assert titles == [*"123456789", "12"]


def test_work_has_the_same_date_on_the_chart_and_under_did_for_you(site, make):
    lively(make)

    page = read(site, "/w/news")

    assert words(page.select_one("#did-w1 .row small")) == words(page.select_one(".pins small"))


def test_a_models_words_are_shown_as_they_were_written(site, make):
    said = "Breakdown: we run r5 instances for the f1 score and d1 charts"
    ask(make(), "question", said, said, Option(id="1", label="Yes"))
    add(WorkItem(title=said, status="idea", **OWN)), add(WorkItem(title=said, detail=said, status="done", **OWN))
    held = add(Pass(holder="", status="completed", **OWN))
    by_model = {"note": said, "reason": said, "requests": 1}
    add(Review(pass_id=held.id, module=GOAL_WORK, status="completed", due_reason="", **by_model, **OWN))

    assert [words(read(site, path)).count(said) for path in ("/w/news", "/w/news/passes/1")] == [5, 2]


def test_a_model_with_no_known_price_is_counted_in_requests_and_tokens(site, make):
    make(pulse={"budget": {"per_month_tokens": 50_000}})
    add(Charge(capped=True, tokens=9000, usd=None, at=clock.now(), **OWN))

    page = words(read(site, "/w/news"))

    assert "This month: 1 of 600 requests, and 9,000 of 50,000 tokens." in page
    assert "Cost Unknown 1 request with no known price" in page
    assert [it for it in ("$0.00", "never spends more") if it in page] == []


def test_whatever_waits_for_the_owner_links_to_its_card(site, make):
    ask_about_a_patch(lively(make))

    links = [
        [it["href"] for it in read(site, f"/w/news{path}").find_all("a", string="Read and answer")]
        for path in ("", "/health", "/issues/3", "/issues/2")
    ]

    assert links == [["/w/news#d1"], ["/w/news#d6"], ["/w/news#d6"], []]
    assert "Keep writes it into your files." in words(read(site, "/w/news").select_one("#did-f1"))


def test_a_card_keeps_its_title_once_it_is_answered(site, make):
    lively(make)
    before = [words(it) for it in read(site, "/w/news").select(".card h3")]

    for ref, answer in (("d1", "reject"), ("d2", "keep"), ("d3", "confirm")):
        decisions.settle(decisions.answer(ref, answer, None), "applied", "Noted.")

    assert [words(it) for it in read(site, "/w/news").select(".card h3")] == before
    assert before[0] == "Send a welcome issue to new readers"


def test_a_page_with_a_public_address_has_no_link_to_a_prefect_on_loopback(prefect, make, monkeypatch):
    lively(make)
    monkeypatch.setenv("PULSE_URL", "http://pulse.example.org")

    with served() as site:
        page = words(read(site, "/w/news/passes/3"))

    assert ("Why it ran" in page, "Open in Prefect" in page) == (True, False)


def test_good_runs_are_not_passed_off_as_a_goal_that_is_met(make, site):
    uptime = {"id": "uptime", "role": "primary", "kind": "rate", "target": 95, "source": {"builtin": "success_rate"}}
    make(STEPS, metrics=[uptime], soul="## Goals\n- 100 clicks a day.\n")
    ran("send", "ok")

    listed, goal = words(read(site, "/")), words(read(site, "/w/news").select_one("#goal"))

    assert "100 clicks a day. Runs on track" in listed
    assert all(it in goal for it in ("Runs on track", "says only how the runs go", "pulse metric import news"))
