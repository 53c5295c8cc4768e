import json
from base64 import b64encode
from urllib.parse import quote

import pytest

from prefect_pulse.policy.redaction import Redactor

SECRET = 'plum "tree"/river'


@pytest.mark.parametrize(
    "spelling",
    [SECRET, quote(SECRET, safe=""), json.dumps(SECRET)[1:-1], b64encode(SECRET.encode()).decode().rstrip("=")],
)
def test_a_secret_is_hidden_however_a_program_spells_it(spelling):
    assert Redactor([SECRET])(f"using {spelling} now") == "using [hidden] now"


def test_the_password_of_a_url_and_one_line_of_a_key_are_hidden_alone():
    redact = Redactor(["smtp://me:plum%40tree@mail.example.org", "first line of it\nsecond line of it"])
    assert redact("login plum@tree refused; second line of it") == "login [hidden] refused; [hidden]"


@pytest.mark.parametrize(
    ("before", "value"),
    [
        ("key ", "sk-" + "aB3" * 8),
        ("pushed with ", "ghp_" + "aB3" * 12),
        ("id ", "AKIA" + "A1" * 8),
        ("Authorization: Bearer ", "abc123" * 3),
        ("password=", "hunter2hunter2"),
        ("", "-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----"),
    ],
)
def test_what_is_shaped_like_a_credential_is_hidden_unasked(before, value):
    assert Redactor()(before + value) == f"{before}[hidden]"


@pytest.mark.parametrize("text", ["token = read_token()", "Basic understanding", "https://example.org:8080/a", "sk-1"])
def test_ordinary_text_is_left_alone(text):
    assert Redactor()(text) == text


def test_blanking_keeps_every_offset():
    assert Redactor(["pässwort"]).blank(b"\xff " + "pässwort!".encode()) == b"\xff *********!"
