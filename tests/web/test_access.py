"""Who can reach the page and the API. The routes come from the application, so a new one is covered as it is added."""

import re
import socket
import stat
from datetime import timedelta

import pytest
from fastapi.routing import iter_route_contexts

from prefect_pulse import clock
from prefect_pulse.app.web import application, credentials, server
from prefect_pulse.app.web.api import workflows as api_workflows
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import decisions, feedback
from prefect_pulse.policy.actions import RunSteps
from prefect_pulse.tasks.links import public_url
from tests.web.api_ledger import SEND, ask
from tests.web.conftest import served

FEEDBACK = "/api/workflows/news/feedback"
CHROME = {"User-Agent": "Mozilla/5.0 Chrome/140.0 Safari/537.36"}
FOR_REPORTS = {
    ("POST", "/api/workflows/news/runs"),
    ("POST", "/api/workflows/news/metrics/news/values"),
    ("POST", "/api/workflows/news/fast-requests"),
}


@pytest.fixture
def news(make):
    workflow = make([SEND], files={"issue.md": "Hello.\n"}, metrics=[{"id": "news"}])
    ask(workflow, RunSteps(steps=["send"], purpose="extra"))
    return workflow


@pytest.fixture(scope="module")
def routes():
    found = {
        (method, re.sub(r"{.*?}", "news", route.path.replace("{decision_id}", "d1")))
        for route in iter_route_contexts(application.application().routes)
        if route.path not in ("/login", "/static")
        for method in route.methods
    }
    assert found > FOR_REPORTS | {("POST", "/api/decisions/d1/answer")}
    return found


def statuses(client, routes, **options):
    return {client.request(method, path, json={"option": "approve"}, **options).status_code for method, path in routes}


def test_with_no_credential_or_a_wrong_one_every_route_is_refused(site, news, routes):
    ticket = site.login_link.partition("ticket=")[2]
    (cookie,) = site.owner.cookies
    forged = ["", "guess", ticket, credentials.token("reporter")]

    assert statuses(site.stranger, routes) == {401}
    for value in forged:
        assert statuses(site.stranger, routes, headers={"Cookie": f"{cookie}={value}"}) == {401}
    for value in ("é", ticket, site.owner.cookies[cookie]):
        assert statuses(site.stranger, routes, headers={"Authorization": f"Bearer {value}".encode()}) == {401}
    assert decisions.get("d1").state == "open"


def test_the_reporters_token_can_report_and_nothing_else(site, news, routes):
    assert statuses(site.reporter, routes - FOR_REPORTS) == {403}
    assert statuses(site.reporter, FOR_REPORTS) == {422}
    assert site.stranger.get("/login", params={"ticket": credentials.token("reporter")}).status_code == 401
    assert decisions.get("d1").state == "open"


def test_another_site_or_another_host_is_refused_on_every_route_even_with_the_owners_session(site, news, routes):
    other_port = f"{site.url.rpartition(':')[0]}:1"
    routes = routes | {("GET", "/login"), ("GET", "/static/door.js")}

    for origin in ("https://example.org", other_port, "null"):
        assert statuses(site.owner, routes, headers={"Origin": origin}) == {403}
    for host in ("example.org", "127.0.0.1.example.org"):
        assert statuses(site.owner, routes, headers={"Host": host, "X-Forwarded-Host": "localhost"}) == {400}
    preflight = site.owner.options(FEEDBACK, headers={"Origin": other_port, "Access-Control-Request-Method": "POST"})
    assert not [name for name in preflight.headers if name.startswith("access-control")]
    assert site.owner.get("/api/workflows", headers={"Origin": site.url}).status_code == 200


def test_a_session_changes_nothing_without_its_own_csrf_token(site, news, routes):
    unsafe = {route for route in routes if route[0] not in ("GET", "HEAD")}
    token = site.owner.headers.pop("X-CSRF-Token")

    assert statuses(site.owner, unsafe) == {403}
    assert statuses(site.owner, unsafe, headers={"X-CSRF-Token": credentials.signature("csrf", "another")}) == {403}
    assert site.owner.post("/api/workflows/news/fix-runs", data={"csrf": "guess"}).status_code == 403
    assert site.owner.post("/api/workflows/gone/fix-runs", data={"csrf": token}).status_code == 404
    assert decisions.get("d1").state == "open"


def test_the_login_link_opens_a_session_that_holds_no_token_and_is_for_that_origin_alone(site):
    reply = site.stranger.get(site.login_link)
    cookie = reply.headers["set-cookie"]

    assert (reply.status_code, reply.headers["location"], reply.headers["referrer-policy"]) == (303, "/", "no-referrer")
    assert cookie.split("; ")[1:] == ["HttpOnly", "Max-Age=7776000", "Path=/", "SameSite=lax"]
    assert credentials.token("owner") not in cookie + site.login_link
    assert site.stranger.get("/api/workflows").status_code == 200
    elsewhere = site.stranger.get(f"{site.shared_url}/api/workflows", headers={"Cookie": cookie.partition(";")[0]})
    assert elsewhere.status_code == 401


def test_a_link_lapses_after_a_day_and_a_session_after_ninety(site, time_machine):
    time_machine.move_to(clock.now() + timedelta(days=2))
    assert "pulse login" in site.stranger.get(site.login_link).text
    assert (len(site.stranger.cookies), site.owner.get(site.login_link).status_code) == (0, 303)

    cookie = site.owner.get("/api/workflows").request.headers["cookie"]
    time_machine.move_to(clock.now() + timedelta(days=89))
    assert site.stranger.get("/api/workflows", headers={"Cookie": cookie}).status_code == 401


def test_logging_out_ends_that_session_and_any_copy_of_it_and_no_other(site, home):
    site.stranger.get(site.login_link)
    copy = {"Cookie": site.owner.get("/").request.headers["cookie"]}
    (home / credentials.REVOKED).mkdir()
    (lapsed := home / credentials.REVOKED / "1700000000-00000000").touch()

    assert site.owner.post("/logout").status_code == 303

    assert (len(site.owner.cookies), site.owner.get("/", headers=copy).status_code) == (0, 401)
    assert (site.stranger.get("/").status_code, lapsed.exists()) == (200, False)


def test_a_session_from_before_each_had_a_name_of_its_own_still_holds(site):
    (cookie,), ends = site.owner.cookies, str(int(clock.now().timestamp()) + 3600)
    session = f"{ends}.{credentials.signature(f'session at {site.url}', ends)}"

    assert site.stranger.get("/", headers={"Cookie": f"{cookie}={session}"}).status_code == 200


def test_rotating_a_token_shuts_out_its_holders_at_once_and_nobody_else(site, news, cli, home):
    def reads(token):
        return site.stranger.get("/api/workflows", headers={"Authorization": f"Bearer {token.strip()}"}).status_code

    old, new = cli("token", "owner").out, cli("token", "owner", "--rotate").out

    assert (reads(old), reads(new), site.owner.get("/api/workflows").status_code) == (401, 200, 401)
    assert site.stranger.get(site.login_link).status_code == 401
    assert site.stranger.get(cli("login").out.strip()).status_code == 303
    assert statuses(site.reporter, FOR_REPORTS) == {422}
    cli("token", "reporter", "--rotate")
    assert statuses(site.reporter, FOR_REPORTS) == {401}
    assert {stat.S_IMODE(path.stat().st_mode) for path in home.glob("*.token")} == {0o600}


def test_an_emptied_token_file_lets_nobody_in(site, home):
    (home / "owner.token").write_text("\n")
    reply = site.stranger.get("/api/workflows", headers={"Authorization": "Bearer"})

    assert (reply.status_code, "--rotate" in reply.json()["detail"]) == (400, True)


def test_every_kind_of_response_has_the_content_policy_and_a_fault_shows_no_traceback(site, news, monkeypatch):
    monkeypatch.setattr(api_workflows, "overview", lambda: 1 / 0)
    replies = [
        site.owner.get("/api"),
        site.stranger.get("/"),
        site.owner.get("/nothing"),
        site.owner.get("/", headers={"Host": "example.org"}),
        site.owner.post(FEEDBACK, json={"text": "x" * application.MAX_BODY_BYTES}),
        site.owner.get("/api/workflows"),
    ]

    assert [reply.status_code for reply in replies] == [200, 401, 404, 400, 413, 500]
    for reply in replies:
        assert reply.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        assert (reply.headers["x-content-type-options"], reply.headers["cache-control"]) == ("nosniff", "no-store")
    assert replies[0].headers["content-encoding"] == "gzip"
    assert replies[-1].json() == {"detail": "Pulse itself failed. The output of pulse serve says where."}
    assert site.stranger.get("/static/door.js").status_code == 200
    assert site.stranger.get("/static/%2e%2e/routes.py").status_code == 404


def test_behind_a_proxy_the_public_address_is_allowed_and_its_cookie_is_secure(news, cli, monkeypatch):
    monkeypatch.setenv("PULSE_URL", "https://Pulse.Example.org:443/")
    with served() as site:
        link = cli("login").out.strip()
        assert link.startswith("https://pulse.example.org/login?")
        assert site.stranger.get(link, headers=CHROME).headers["set-cookie"].endswith("; Secure")
        for origin, status in {"http://pulse.example.org": 403, site.shared_url: 403, site.url: 204}.items():
            assert site.owner.post(FEEDBACK, json={"text": "More."}, headers={"Origin": origin}).status_code == status

    assert [it.text for it in feedback.latest("news", 5)] == ["More."]


@pytest.mark.parametrize("url", ["pulse.example.org", "https://example.org/pulse", "https://me:word@example.org"])
def test_a_public_address_that_could_not_work_is_refused(url, monkeypatch):
    monkeypatch.setenv("PULSE_URL", url)

    with pytest.raises(InputError, match="a host of its own"):
        public_url()


def test_a_port_in_use_is_passed_over_unless_it_was_asked_for(cli, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        monkeypatch.setattr(server, "USUAL_PORT", taken := other.getsockname()[1])
        with server.listen() as listener:
            host, port = listener.getsockname()
        replies = [cli("serve", *flag) for flag in (("--port", taken), ("--port", 70000), ("--prefect-port", taken))]

    assert (host, port != taken) == ("127.0.0.1", True)
    assert [(reply.code, "Choose another" in reply.err) for reply in replies] == [(2, True)] * 3
    assert (cli("login").code, "pulse serve" in cli("login").err) == (1, True)


def test_the_reporter_is_not_told_which_names_there_are(make, site):
    make(id="confidential")

    said = [
        it.post("/api/workflows/x/fast-requests", json={"reason": "Now"}).text for it in (site.owner, site.reporter)
    ]

    assert ["confidential" in text for text in said] == [True, False]
