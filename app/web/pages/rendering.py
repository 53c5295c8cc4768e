"""From a template and its facts to a response. Everything is escaped unless the reader has cleaned it."""

from collections.abc import Callable
from datetime import date, datetime, tzinfo
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from prefect_pulse import clock
from prefect_pulse.app.web import access
from prefect_pulse.app.web.pages import diffs, labels, plain, reader
from prefect_pulse.ledger.views.mentions import title_of
from prefect_pulse.policy.modules import TITLES
from prefect_pulse.wording import clip, count, duration, figure, listing, one_line, printable
from prefect_pulse.workflow.folder import Workflow


def page(request: Request, template: str, status: int = 200, /, **facts: object) -> HTMLResponse:
    csrf = access.csrf_token(request) if getattr(request.state, "caller", None) == "session" else ""
    usual = {"now": clock.now(), "csrf": csrf, "titles": plain.untitled}
    html = _templates().get_template(template).render(usual | facts)
    return HTMLResponse(html.encode(errors="replace"), status)


def workflow_page(request: Request, template: str, workflow: Workflow, /, **facts: object) -> HTMLResponse:
    own = {"workflow": workflow, "home": address(workflow.id), "zone": workflow.zone, "today": workflow.today()}
    own |= {"titles": cache(partial(title_of, workflow.id)), "is_public": bool(request.app.state.public_url)}
    return page(request, template, **own, **facts)


def address(workflow_id: str) -> str:
    return f"/w/{quote(workflow_id)}"


def prefect_link(flow_run_id: str | None, is_public: bool) -> str | None:
    """None where the page is read from other machines, and Prefect answers only on this one."""
    from prefect.settings import get_current_settings

    settings = get_current_settings()
    root = settings.ui_url or (settings.api.url or "").removesuffix("/api")
    if is_public and urlsplit(root).hostname in ("127.0.0.1", "::1", "localhost"):
        return None
    return f"{root.rstrip('/')}/runs/flow-run/{flow_run_id}" if root and flow_run_id else None


@pass_context
def _plain(context: Context, text: str | None) -> str:
    return plain.plain(text or "", context["titles"])


@pass_context
def _when(context: Context, at: datetime, zone: tzinfo | None = None) -> str:
    return labels.when(at, zone or context["zone"], context["now"])


@pass_context
def _day(context: Context, which: date) -> str:
    return labels.day(which, context["today"])


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    filters: dict[str, Callable[..., Any]] = {"plain": _plain, "when": _when, "day": _day, "diff_lines": diffs.lines}
    shared = (labels.label, labels.percent, labels.sentence, plain.refusal, reader.markdown, address, prefect_link)
    filters |= {it.__name__: it for it in (*shared, clip, count, duration, figure, listing, one_line, printable)}
    templates.filters |= filters
    templates.globals["MODULES"] = TITLES
    return templates
