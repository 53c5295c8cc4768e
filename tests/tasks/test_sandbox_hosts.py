import pytest

from prefect_pulse.tasks.sandbox.hosts import allows, parse


@pytest.mark.parametrize(
    ("entry", "host", "ports"),
    [
        ("example.org", "example.org", {80, 443}),
        (" Example.ORG. ", "EXAMPLE.org.", {80, 443}),
        ("example.org", "www.example.org", set()),
        ("example.org", "example.org.evil.test", set()),
        ("example.org:8123", "example.org", {8123}),
        ("example.org/feed.xml", "example.org", {80, 443}),
        ("HTTP://me:pw@Example.org/feed?next=https://evil.test", "example.org", {80, 443}),
        ("https://example.org@evil.test/", "example.org", set()),
        ("https://example.org:8123/feed", "example.org", {8123}),
        ("postgresql+psycopg://me@db.example.org/shop", "db.example.org", {5432}),
        ("bücher.example", "xn--bcher-kva.example", {80, 443}),
        ("*.example.org", "a.b.example.org", {80, 443}),
        ("*.example.org:8123", "a.example.org", {8123}),
        ("*.example.org", "example.org", set()),
        ("*.example.org", "badexample.org", set()),
        ("*.example.org", "evil.test/.example.org", set()),
        ("*.localhost:8123", "a.localhost", set()),
        ("*.0.0.1:8123", "127.0.0.1", set()),
        ("127.0.0.1", "127.0.0.1", set()),
        ("localhost", "localhost", set()),
        ("http://localhost/api", "localhost", {80}),
        ("127.0.0.1:8123", "localhost", {8123}),
        ("localhost:8123", "127.0.0.1", {8123}),
        ("localhost:8123", "127.0.0.2", set()),
        ("[::1]:8123", "[0:0::1]", {8123}),
        ("10.0.0.5", "::ffff:10.0.0.5", set()),
        ("10.0.0.5:5432", "10.0.0.5", {5432}),
    ],
)
def test_an_entry_opens_these_ports_of_a_host(entry, host, ports):
    assert {port for port in (22, 80, 443, 5432, 8123) if allows([entry], host, port)} == ports


@pytest.mark.parametrize(
    ("entry", "is_open"),
    [("wiki.corp:443", True), ("https://wiki.corp", True), ("wiki.corp", False), ("*.corp:443", False)],
)
def test_a_name_that_leads_to_a_private_address_must_be_given_with_its_port(entry, is_open):
    assert allows([entry], "wiki.corp", 443, private=True) is is_open


@pytest.mark.parametrize(
    "entry", ["", "*", "the feed", "a.test:port", "a.test:0", "a.test:99999", "a.*.test", "x://a", "["]
)
def test_what_is_no_host_is_no_entry(entry):
    assert parse(entry) is None
