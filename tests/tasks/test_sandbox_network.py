"""The way out of a sandbox. Every server is the test's own, on loopback, whatever name it goes by."""

import shutil
import socket
import ssl
import subprocess
import sys
import threading
from base64 import b64encode
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from prefect_pulse.tasks.sandbox import limits, outbound
from tests.sandboxed import needs_sandbox, python, run, sandbox_in

pytestmark = [needs_sandbox, pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")]


class Handler(BaseHTTPRequestHandler):
    """A site that echoes what it is sent. As a proxy, it answers for every site."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.requestline, self.headers))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or b"hello\n"
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def do_CONNECT(self):
        self.server.seen.append((self.requestline, self.headers))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    def start(tls=None):
        server = servers.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.seen, server.host = [], f"127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.callback(server.shutdown)
        return server

    with ExitStack() as servers:
        yield start


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    """Every name leads to loopback, but for those under .beyond, which only the owner's proxy knows."""
    real, names = socket.getaddrinfo, []

    def look_up(host, *arguments, **options):
        names.append(host)
        if host.endswith(".beyond"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return names


@pytest.fixture
def box(tmp_path):
    return sandbox_in(tmp_path)


def blocked(host):
    return f"The sandbox blocked a connection to {host}: it is not in the step's `hosts`."


def with_each_client(url):
    code = (
        f"import httpx, requests, urllib.request; url = {url!r};"
        "print(urllib.request.urlopen(url).read().decode(), requests.get(url).text, httpx.get(url).text)"
    )
    return f"{python(code, sys.executable)}; curl -sS {url}"


@pytest.mark.slow
def test_a_server_in_hosts_is_reached_by_each_client_unchanged(box, serve):
    site = serve()

    ran = run(box, with_each_client(f"http://{site.host}/feed?a=1"), hosts=[site.host])

    assert ran.output.split() == ["hello"] * 4
    assert [line for line, _ in site.seen] == ["GET /feed?a=1 HTTP/1.1"] * 4


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_https_is_verified_with_the_owners_certificates(box, serve, tmp_path, monkeypatch):
    certificate, key, tls = tmp_path / "ca.pem", tmp_path / "key.pem", ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=feed.test -addext"
    arguments = [*request.split(), "subjectAltName=DNS:feed.test", "-out", certificate, "-keyout", key]
    subprocess.run(["openssl", *arguments], check=True, capture_output=True)
    tls.load_cert_chain(certificate, key)
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.setenv(name, str(certificate))
    url = f"https://feed.test:{serve(tls).server_port}/feed"

    assert run(box, f"{with_each_client(url)}; cat {key} 2>/dev/null", hosts=[url]).output.split() == ["hello"] * 4


@pytest.mark.parametrize("way", ["", "--proxytunnel", "--noproxy '*'"])
def test_a_server_that_is_not_in_hosts_is_not_reached(box, serve, way):
    allowed, other = serve(), serve()

    ran = run(box, f"curl -s {way} {allowed.host}; curl -s {way} {other.host}", hosts=[allowed.host, "localhost"])

    assert (len(allowed.seen), other.seen) == (1, [])
    assert ran.trouble
    assert set(ran.lines) == ({"hello"} if "noproxy" in way else {"hello", blocked(other.host)})


def test_with_no_hosts_there_is_no_way_out(box, serve):
    site = serve()

    ran = run(box, f"env | grep -i _proxy; ls /run/pulse; curl -s {site.host}")

    assert (ran.trouble, ran.lines, site.seen) == ("exited with code 7", ["inside.py", "tracer.py"], [])


def test_a_name_that_cannot_be_found_is_put_down_to_hosts(box):
    ran = run(box, python("import socket; socket.getaddrinfo('feed.test', 80)"))

    assert "The sandbox blocks every connection to a host that is not in the step's `hosts`." in ran.lines


def test_every_request_on_a_kept_connection_is_checked(box, serve):
    allowed, other = serve(), serve()
    code = f"""
import http.client, os
proxy = http.client.HTTPConnection(os.environ["http_proxy"].removeprefix("http://"))
for host in {[allowed.host, allowed.host, other.host]}:
    proxy.request("GET", f"http://{{host}}/", headers={{"Host": "{other.host}"}})
    print(proxy.getresponse().read().decode().strip(), proxy.sock.getsockname()[1])
"""
    ran = run(box, python(code), hosts=[allowed.host])

    first, second = (line for line in ran.lines if line.startswith("hello"))
    assert first == second
    assert blocked(other.host) in ran.lines[:-1]
    assert ([headers["Host"] for _, headers in allowed.seen], other.seen) == ([allowed.host] * 2, [])


def test_a_connection_too_many_is_closed_and_not_left_waiting(box, serve, monkeypatch):
    monkeypatch.setattr(limits, "CONNECTIONS", 2)
    site = serve()
    code = f"import socket; kept = [socket.create_connection({site.server_address}) for _ in 'abc']; kept[2].recv(1)"

    ran = run(box, python(code), hosts=[site.host])

    assert (ran.trouble, ran.lines) == (None, ["The sandbox closed a connection, at its limit of 2 at once."])


def test_a_large_body_goes_there_and_back(box, serve):
    site = serve()

    ran = run(box, f"seq 400000 > sent; curl -sS --data-binary @sent {site.host} | cmp - sent", hosts=[site.host])

    assert (ran.trouble, ran.output) == (None, "")


def test_a_blocked_name_is_not_even_looked_up(box, looked_up):
    ran = run(box, "curl -s https://data.other.test https://data.other.test", hosts=["feed.test", "the feed"])

    assert looked_up == []
    assert ran.lines == [
        "Entry 2 of the step's `hosts` opens nothing. Write it as HOST or HOST:PORT.",
        blocked("data.other.test:443"),
    ]


def test_a_wildcard_does_not_reach_a_private_address(box, serve):
    site = serve()

    ran = run(box, f"curl -s wiki.corp.test:{site.server_port}", hosts=[f"*.corp.test:{site.server_port}"])

    assert site.seen == []
    assert f"wiki.corp.test:{site.server_port}: it leads to a private address" in ran.output


@pytest.mark.parametrize("host", ["db.test", "localhost", "192.0.2.7"])
def test_a_client_that_knows_no_proxy_reaches_a_named_host(box, serve, host):
    address = f"{host}:{serve().server_port}"

    assert run(box, f"curl -sS --noproxy '*' {address}", hosts=[address]).lines == ["hello"]


def test_a_bare_host_has_the_web_ports_without_a_proxy_too(box, serve, monkeypatch):
    site, to_any = serve(), outbound._to_any
    monkeypatch.setattr(outbound, "is_private", lambda _: False)
    monkeypatch.setattr(outbound, "_to_any", lambda addresses, _: to_any(addresses, site.server_port))

    ran = run(box, "curl -s --noproxy '*' feed.test feed.test:443 feed.test:8080", hosts=["feed.test"])

    assert (ran.trouble, ran.lines) == ("exited with code 7", ["hello", "hello"])


def test_a_host_that_is_down_is_not_said_to_be_blocked(box):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"

        ran = run(box, f"curl -s {host}", hosts=[host])

    assert ran.trouble
    assert ran.lines == [f"The sandbox could not connect to {host}: Connection refused."]


@pytest.mark.parametrize("hosts", [[], ["feed.test"]])
def test_a_commands_own_server_works(box, hosts):
    code = """
import http.server, threading, urllib.request
stub = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=stub.serve_forever, daemon=True).start()
print(urllib.request.urlopen(f"http://localhost:{stub.server_port}/").status)
"""
    assert run(box, python(code), hosts=hosts).lines[-1] == "200"


def test_the_owners_proxy_is_used_and_its_password_stays_outside(box, serve, monkeypatch):
    proxy, local = serve(), serve()
    monkeypatch.setenv("ALL_PROXY", f"http://owner:p%40ss@{proxy.host}")
    command = f"curl -s a.feed.beyond/x {local.host} other.beyond; curl -sp b.feed.beyond"

    ran = run(box, command, hosts=["*.feed.beyond", local.host])

    login = f"Basic {b64encode(b'owner:p@ss').decode()}"
    assert sorted(ran.lines) == [blocked("other.beyond:80"), "hello", "hello", "hello"]
    assert [(line, headers["Proxy-Authorization"]) for line, headers in proxy.seen + local.seen] == [
        ("GET http://a.feed.beyond/x HTTP/1.1", login),
        ("CONNECT b.feed.beyond:80 HTTP/1.1", login),
        ("GET / HTTP/1.1", None),
        ("GET / HTTP/1.1", None),
    ]
