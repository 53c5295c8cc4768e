"""What holds on every page: it is accessible, it fits a phone, and other people's markup stays text."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from prefect_pulse.ledger import decisions, issues
from prefect_pulse.ledger.tables import Pass, Review, Run, StepRun, WorkItem
from prefect_pulse.policy.actions import RunSteps
from prefect_pulse.policy.modules import GOAL_WORK, TECHNICAL
from tests.web.lively import PAGES, STEPS, add, ask_approval

pytestmark = pytest.mark.slow


def serious_findings(page):
    found = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
    serious = (it for it in found if it["impact"] in ("serious", "critical"))
    return [(page.url, it["id"], node["html"]) for it in serious for node in it["nodes"]]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_axe_finds_nothing_serious_and_nothing_is_wider_than_the_screen(page, news, make, scheme, width):
    make(id="bare")
    (make(id="broken").folder / "plan.json").write_text("{")
    decisions.settle(decisions.answer("d5", "approve", None), "unapplied", "It was cut off.")
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})

    for path in (*PAGES, "/w/bare", "/w/broken"):
        assert page.goto(path).status == (409 if "broken" in path else 200)
        assert serious_findings(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") == width, path


@pytest.fixture
def elsewhere():
    """Another site, which notes whatever is asked of it."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_markup_and_remote_images_in_a_title_a_draft_a_log_and_a_file_are_shown_as_text(page, make, elsewhere):
    tag, image = f'<img src="{elsewhere.url}/a">', f"![b]({elsewhere.url}/b)"
    markup = f"</textarea>{tag} {image} <script>document.title = 1</script>"
    names = [f"pulse/work/file.{kind}" for kind in ("md", "csv", "txt", "html", "svg")]
    workflow = make(STEPS, label=tag, soul=f"## Goals\n- {tag}\n", files=dict.fromkeys(["issue.md", *names], markup))
    own = {"workflow_id": workflow.id}
    ask_approval(workflow, markup, markup, RunSteps(steps=["send"], purpose="extra"))
    add(WorkItem(title=markup, detail=markup, status="done", links=[markup, "javascript:alert(1)"], **own))
    run, held = add(Run(origin="owner", status="failed", **own)), add(Pass(holder="", status="partial", **own))
    add(StepRun(run_id=run.id, origin="owner", step="send", status="failed", reason=markup, excerpt=markup, **own))
    add(Review(pass_id=held.id, module=GOAL_WORK, status="completed", due_reason="", reason=markup, note=markup, **own))
    issues.raise_issue(workflow.id, TECHNICAL, "key", "send", markup, markup)
    paths = ["", "/health", "/runs/1", "/passes/1", "/issues/1", *(f"/files/{name}" for name in names)]

    for path in paths:
        page.goto(f"/w/news{path}")
        expect(page.locator("main")).to_contain_text(f"{image} <script>")
        assert page.locator("main :is(img, script, [href^='javascript'])").count() == 0, path
    page.goto("/w/news")
    expect(page.get_by_label("The draft")).to_have_value(markup)
    page.goto("/")
    expect(page.locator("main")).to_contain_text(tag)

    assert elsewhere.asked == []
