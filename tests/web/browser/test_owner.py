"""What an owner does on the page, in a real browser and by keyboard alone."""

import json
import threading

import pytest
from playwright.sync_api import expect

from prefect_pulse.ledger import decisions, feedback, repairs, rule_tests, workflows
from tests.scripted_model import call, finish
from tests.waiting import PATIENCE_SECONDS, eventually
from tests.web.browser.keyboard import press, tab_to, write
from tests.web.lively import COLLECT, MENDED, RULE, WELCOME, WORDING, ask_about_a_patch

pytestmark = pytest.mark.slow


def block(workflow):
    return json.loads(workflow.text("workflow.json")).get("pulse", {})


def refresh(page):
    """As the page does by itself every so often."""
    page.evaluate("new Promise(done => { document.addEventListener('htmx:after:swap', () => done()); refresh() })")


def test_an_edited_draft_is_what_goes_out_and_the_card_says_that_it_did(page, news):
    press(page.goto("/").frame, "Python tip of the day", "link")
    card = page.locator("#d1")
    expect(card.get_by_label("The draft")).to_have_value(WELCOME)

    write(card.get_by_label("The draft"), "Hello, reader.\nBye.")
    press(card, "Do it now")

    expect(card).to_contain_text("Applied")
    expect(card).to_contain_text("The run went well.")
    expect(card).to_be_focused()
    assert (news.folder / "sent").read_text() == "Hello, reader.\nBye."


@pytest.mark.parametrize(
    ("button", "rule", "test_runs"),
    [("Keep the rule", RULE, []), ("Test it", RULE, [5]), ("Change the rule", WORDING, [])],
)
def test_a_challenge_is_answered_each_way(page, news, button, rule, test_runs):
    page.goto("/w/news#d2")
    card = page.locator("#d2")

    write(card.get_by_label("Length of the test"), "5\n")  # Enter in a field answers nothing.
    tab_to(card.get_by_text("Add a note")).press("Enter")
    write(card.get_by_label("Your note"), "My reasons.")
    press(card, button)

    expect(card).to_contain_text("Applied")
    assert workflows.open_by_id("news").soul.rules[1].text == rule
    assert ([it.runs_left for it in rule_tests.active("news")], decisions.get("d2").note) == (test_runs, "My reasons.")


def test_a_rule_is_put_in_the_owners_words_and_a_step_is_declared_with_its_approval(page, news):
    page.goto("/w/news#d3")

    press(page.locator("#d3"), "Put it in my own words")
    page.keyboard.type("Never beg.")
    press(page.locator("#d3"), "Put it in my own words")
    expect(page.locator("#rules")).to_contain_text("Never beg.")
    tab_to(page.get_by_label("What can “archive” affect?")).press("ArrowDown")
    press(page.locator("#d5"), "Do it now")

    expect(page.locator("#d5")).to_contain_text("Applied")
    expect(page.locator("#d5").get_by_role("link")).to_have_text("archived")
    assert workflows.open_by_id("news").plan.step("archive").effects == "none"


def test_a_draft_that_changes_under_the_reader_is_never_sent(page, news):
    page.goto("/w/news#d1")
    card = page.locator("#d1")
    (news.folder / "pulse/work/welcome.md").write_text("Something else.\n")
    refresh(page)
    expect(card.get_by_label("The draft")).to_have_value(WELCOME)

    press(card, "Do it now")
    expect(card.get_by_label("The draft")).to_have_value("Something else.\n")
    expect(page.locator("#toast")).to_contain_text("This changed while you were reading")
    assert decisions.get("d1").state == "open"

    press(card, "Do it now")
    expect(card).to_contain_text("Not applied")
    expect(card).to_contain_text("nothing was done. It is asked again.")
    expect(card.get_by_role("link", name="See the new version")).to_have_attribute("href", "#d6")
    expect(page.locator("#d6").get_by_label("The draft")).to_have_value("Something else.\n")
    assert not (news.folder / "sent").exists()


def test_an_edit_outlasts_a_visit_to_the_other_tab_and_a_newer_draft_is_shown_beside_it(page, news):
    page.goto("/w/news#d1")
    card = page.locator("#d1")
    write(card.get_by_label("The draft"), "Mine.")
    page.goto("/w/news/health")
    page.goto("/w/news#d1")
    expect(card.get_by_label("The draft")).to_have_value("Mine.")
    expect(card.locator(".newer")).to_be_hidden()

    (news.folder / "pulse/work/welcome.md").write_text("Something else.\n")
    press(card, "Do it now")

    expect(card.locator(".newer pre")).to_be_visible()
    expect(card.locator(".newer pre")).to_have_text("Something else.")
    expect(card.get_by_label("The draft")).to_have_value("Mine.")
    assert decisions.get("d1").state == "open"


def test_an_answer_moves_no_other_card_and_a_click_just_after_they_move_answers_nothing(page, news):
    page.goto("/w/news#d1")
    place = "it => it.getBoundingClientRect().top - byId('d1').getBoundingClientRect().top"
    before = page.locator("#d2").evaluate(place)
    press(page.locator("#d1"), "Do not do it")
    expect(page.locator("#d1")).to_contain_text("Applied")
    assert page.locator("#d2").evaluate(place) == pytest.approx(before, abs=1)

    ask_about_a_patch(news)
    was_taken = page.evaluate("""new Promise(done => {
        movedAt = -Infinity;
        const click = new MouseEvent("click", {detail: 1, bubbles: true, cancelable: true});
        const clickNewCard = () => done(byId("d6").querySelector(".answers button").dispatchEvent(click));
        document.addEventListener("htmx:after:swap", () => byId("d6") && clickNewCard(), {once: true});
        refresh();
    })""")

    assert (was_taken, decisions.get("d6").state) == (False, "open")
    expect(page.locator("#toast")).to_contain_text("that click did nothing")


def test_an_untested_patch_is_reached_from_its_issue_and_written_with_a_click(page, news):
    ask_about_a_patch(news)
    page.goto("/w/news/health")
    press(page, "Read and answer", "link")
    card = page.locator("#d6")
    expect(card).to_contain_text("Pulse could not test this.")
    expect(card.get_by_role("button", name="Recommended")).to_contain_text("No, leave it to me")
    expect(card.locator("ins")).to_contain_text("Narwhal")

    eventually(lambda: page.evaluate("performance.now() - movedAt > STEADY_SECONDS * 1000"))
    card.get_by_role("button", name="Write it into my files").click()

    expect(card).to_contain_text("Applied")
    assert "Narwhal" in news.text("feed.json")


def test_the_slider_says_what_each_stop_allows_and_the_other_settings_are_saved(page, news):
    page.goto("/w/news#settings")
    settings = page.locator("#settings")

    tab_to(settings.get_by_role("slider")).press("ArrowRight")
    expect(settings.get_by_text("may run those steps and change the plan")).to_be_visible()
    expect(settings.get_by_text("affect nothing outside the folder")).to_be_hidden()
    assert block(news) == {}
    press(settings, "Save what Pulse may do")
    expect(page.locator("#toast")).to_have_text("Saved: Edit workflow.")
    write(settings.get_by_label("Dollars a month"), "7.5\n")
    expect(page.locator("#toast")).to_have_text("The budget is saved.")
    press(settings, "Look after this workflow", "switch")

    expect(page.locator("#timing")).to_contain_text("Pulse is off.")
    expect(settings.get_by_role("slider")).to_have_attribute("aria-valuetext", "Edit workflow")
    assert block(news) == {
        "autonomy": {"run": "auto", "outward": "ask", "change": "auto"},
        "budget": {"per_pass_usd": 2, "per_month_usd": 7.5},
        "enabled": False,
    }


def test_a_schedule_is_pinned_to_days_and_a_mistake_is_shown_beside_the_form(page, news):
    page.goto("/w/news")
    press(page, "Change", "link")
    schedule = page.locator("#schedule")

    tab_to(schedule.get_by_label("Pulse picks the time")).press("ArrowRight")
    press(schedule, "Save the schedule")
    expect(schedule.get_by_role("alert")).to_have_text("Pick at least one day.")
    for day in ("Monday", "Thursday"):
        press(schedule, day, "checkbox")
    expect(schedule.get_by_role("alert")).to_be_empty()
    write(schedule.get_by_label("Time zone"), "Europe/Paris\n")
    expect(page.locator('#zones [value="Asia/Kolkata"]')).to_be_attached()

    expect(page.locator("#timing")).to_contain_text("07:00, because")
    assert block(news)["schedule"] == {"mode": "fixed", "cron": "0 7 * * MON,THU", "timezone": "Europe/Paris"}


def test_run_now_shows_progress_and_never_takes_what_is_being_typed_or_the_focus(page, news, model):
    may_finish = threading.Event()
    idea = call("record_pulse_goal_work", status="idea", title="Try a quiz")
    model.will(lambda: may_finish.wait(PATIENCE_SECONDS) and [idea, finish()], [finish()])
    page.goto("/w/news")

    press(page, "Run now")
    expect(page.locator("#progress")).to_contain_text("Goal Work: Running")
    write(page.locator("#d1").get_by_label("The draft"), "Half a draft")
    write(words := page.get_by_role("textbox", name="Tell Pulse something"), "More on ")
    decisions.withdraw("news", decisions.get("d1").key, "It no longer applies.")
    may_finish.set()
    expect(page.locator("#next-up")).to_contain_text("Try a quiz")
    expect(page.locator("#progress")).to_be_empty()
    page.keyboard.type("testing.")

    expect(page.locator("#d1").get_by_label("The draft")).to_have_value("Half a draft")
    press(page, "Send")
    expect(words).to_have_value("")
    assert [it.text for it in feedback.latest("news", 5)] == ["More on testing."]


def test_a_repair_is_kept_and_an_undo_asks_first_once_its_file_has_been_edited(page, news):
    script = news.folder / "collect.py"
    page.goto("/w/news/health")
    issues = page.locator("#issues")
    expect(issues.get_by_role("listitem")).to_contain_text(["did not start on time"])

    press(issues, "Closed", "link")
    expect(issues.get_by_role("listitem")).to_contain_text(["KeyError"])
    expect(issues.locator("ins")).to_contain_text('item["headline"]')
    press(issues, "Keep")
    expect(issues).to_contain_text("In your files")
    assert script.read_text() == MENDED

    script.write_text(f"{MENDED}# Mine.\n")
    press(issues, "Undo")
    expect(page.get_by_role("dialog")).to_contain_text("collect.py changed after this was done.")
    press(page, "Leave it")
    assert repairs.get("f1").state == "written"
    press(issues, "Undo")
    press(page, "Undo anyway")

    expect(issues).to_contain_text("No issue has been closed yet.")
    assert script.read_text() == COLLECT


def test_notes_and_prepared_work_are_read_and_a_module_is_switched_off(page, news):
    page.goto("/w/news/health")
    press(page, "Run automatically Architecture", "switch")
    assert eventually(lambda: block(news)) == {"run_automatically": {"architecture_review": False}}

    tab_to(page.locator("#passes").get_by_role("link").nth(1)).press("Enter")
    expect(page.locator("#strategic_review .prose")).to_have_text("Half of the list is checked.")
    expect(page.locator("#strategic_review")).to_contain_text("This review did not finish.")
    press(page, "Python tip of the day", "link")
    press(page, "For you", "link")
    press(page, "partners.csv", "link")

    expect(page.get_by_role("columnheader")).to_have_text(["Newsletter", "Readers", "Why it fits"])


def test_logging_out_leaves_no_edit_behind_and_no_way_back_in(page, news):
    page.goto("/w/news#d1")
    write(page.locator("#d1").get_by_label("The draft"), "Mine.")

    press(page, "Log out")

    expect(page.locator("h1")).to_have_text("You are not logged in")
    assert (page.evaluate("sessionStorage.length"), page.goto("/w/news").status) == (0, 401)
