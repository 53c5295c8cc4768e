"""Every command, route and tool has a row in a benchmark. They come from the application, so a new one needs one."""

import re

from fastapi.routing import iter_route_contexts
from starlette.routing import compile_path

from benchmarks import commands, mcp_tools, pages, shop, sizes
from benchmarks.history import add_history
from prefect_pulse.app.cli.main import COMMANDS, application
from prefect_pulse.app.manual_pass import ManualPasses
from prefect_pulse.app.web import application as web
from tests.postgres import Cluster
from tests.scripted_model import ScriptedModel


def test_every_command_is_timed():
    app, real = application([]), set()
    for name in COMMANDS:
        real |= {f"{name} {part}" for part in app[name] if not part.startswith("-")} or {name}
    rows = [*sizes.lines(Cluster(), 100), *(row for part in commands.parts(ScriptedModel()).values() for row in part)]

    assert real == {re.match(r"`pulse ([a-z ]*[a-z])", row)[1] for row in rows}


def test_every_route_is_timed(tmp_path):
    workflow = shop.lay_out(tmp_path / "shop")
    add_history(workflow, days=1)
    asked = [pages.request_of(caller, workflow) for caller in (pages.READS | pages.WRITES | pages.STARTS).values()]
    routes = [route for route in iter_route_contexts(web.application().routes) if route.path != "/static"]

    def is_timed(method, route):
        return any(it[0] == method and compile_path(route.path)[0].match(it[1].partition("?")[0]) for it in asked)

    assert routes
    assert [(method, route.path) for route in routes for method in route.methods if not is_timed(method, route)] == []


def test_every_tool_is_timed(tmp_path):
    workflow = shop.lay_out(tmp_path / "shop")
    timed = {name.partition(",")[0] for name, _ in mcp_tools.a_whole_pass(workflow, "127.0.0.1:1")}
    passes = ManualPasses(workflow.id, idle_seconds=1)
    offered = {tool.__name__ for tool in passes.tools()}
    passes.close()

    assert offered == timed
