from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from prefect_pulse.ledger import decisions
from prefect_pulse.policy.actions import RunSteps
from tests.scripted_model import call, finish
from tests.waiting import eventually
from tests.web.api_ledger import SEND, ask

pytestmark = pytest.mark.slow


def test_a_yes_from_the_page_and_one_from_the_command_line_at_once_send_once(site, make, cli):
    news = make([SEND], files={"issue.md": "Hello.\n"})
    ask(news, RunSteps(steps=["send"], purpose="extra"))
    together = Barrier(2)

    def on_the_page():
        together.wait()
        return site.owner.post("/api/decisions/d1/answer", json={"option": "approve"}).status_code

    with ThreadPoolExecutor() as pool:
        page = pool.submit(on_the_page)
        together.wait()
        outcomes = cli("answer", "d1", "approve").code, page.result()

    assert outcomes in [(0, 400), (2, 202)]
    eventually(lambda: decisions.get("d1").state == "applied")
    assert (news.folder / "sent").read_text() == "Hello.\n"


def test_approvals_outlive_the_process_that_asked_for_them(site, make, spawn, model):
    steps = [{"id": name, "run": f"echo {name} >> sent", "effects": "outward"} for name in ("mail", "post")]
    news = make(steps)
    asking = spawn("now", news.id)
    model.will([call("execute_step", step=step["id"]) for step in steps], lambda: asking.kill() or [finish()])
    asking.wait()

    waiting = site.owner.get("/api/workflows/news/decisions").json()

    assert sorted(it["title"] for it in waiting) == ["Run mail?", "Run post?"]
    assert [spawn("answer", ref, "approve").wait() for ref in ("d1", "d2")] == [0, 0]
    assert (news.folder / "sent").read_text() == "mail\npost\n"
