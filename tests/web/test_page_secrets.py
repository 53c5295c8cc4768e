"""A step prints its secret, its .env and its git-ignored tokens. No address of the page or the API gives one away."""

from itertools import product
from string import Formatter

import pytest
from fastapi.routing import iter_route_contexts

from prefect_pulse.app.web.application import application
from tests.flows.test_privacy import FILES, VALUES
from tests.scripted_model import call, finish

pytestmark = pytest.mark.slow

STEPS = [
    {"id": "leak", "run": "sh leak.sh", "secrets": ["SMTP"], "outputs": ["out.txt"], "effects": "none"},
    {"id": "send", "run": "cat out.txt", "needs": ["out.txt"], "effects": "outward"},
]
METRICS = [{"id": "sent", "role": "primary"}, {"id": "visits", "source": {"command": "cat token.json; exit 1"}}]
NAMES = {
    "workflow_id": ["news"],
    "metric_id": ["sent", "visits"],
    "decision_id": ["d1", "d2", "d3"],
    "ref": ["1", "2", "3", "c1", "c2", "c3"],
    "name": [*FILES, "out.txt"],
}
EVERYTHING = {"whole": 1, "all": 1, "more": 1, "issues": "closed"}
QUOTE_THE_LEAK = {
    "/w/news",
    "/w/news/health",
    "/w/news/runs/1",
    "/w/news/issues/1",
    "/w/news/files/out.txt",
    "/api/workflows/news/status",
    "/api/workflows/news/issues",
    "/api/workflows/news/decisions",
}


def addresses(route):
    holes = [name for _, name, _, _ in Formatter().parse(route) if name]
    return [route.format(**dict(zip(holes, names, strict=True))) for names in product(*(NAMES[it] for it in holes))]


def test_what_a_step_leaks_is_on_no_page_and_in_no_reply_of_the_api(site, make, pulse, model, monkeypatch):
    monkeypatch.setenv("SMTP", VALUES[0])
    make(STEPS, files=FILES, metrics=METRICS)
    pulse("run", "news")
    pulse("reviewed", "news", "send")
    edit = call("write_work", path="pulse/work/note.md", content="A note.\n")
    model.will([edit, call("execute_step", step="send", why="It is ready."), finish()], "No.")
    pulse("now", "news")
    routes = [it.path_format for it in iter_route_contexts(application().routes) if "GET" in (it.methods or ())]

    replies = {
        route: [site.owner.get(path, params=query) for path in addresses(route) for query in ({}, EVERYTHING)]
        for route in routes
    }

    every = [reply for found in replies.values() for reply in found]
    assert [(it.url.path, value) for it in every for value in VALUES if value in it.text] == []
    assert [route for route, found in replies.items() if not any(it.is_success for it in found)] == ["/login"]
    assert [it.url.path for it in every if it.is_server_error] == []
    assert {it.url.path for it in every if "[hidden]" in it.text} >= QUOTE_THE_LEAK
