"""The two tokens under PULSE_HOME, and what is signed with the owner's: login links and sessions."""

import hmac
import secrets
from datetime import timedelta
from typing import Literal, get_args

from prefect_pulse import clock
from prefect_pulse.errors import InputError
from prefect_pulse.settings import home
from prefect_pulse.tasks import drafts

Role = Literal["owner", "reporter"]

LINK_LASTS = timedelta(days=1)
SESSION_LASTS = timedelta(days=90)
SHORTEST_TOKEN = 32
REVOKED = "logged-out"
"""The folder that names each session that was ended, until it would have lapsed."""


def token(role: Role) -> str:
    """Made on first use, and read afresh each time, so that a rotation holds at once in every process."""
    path = home() / f"{role}.token"
    if not path.exists():
        drafts.create_once(path, f"pulse_{role}_{secrets.token_urlsafe(32)}")
    found = path.read_text(errors="replace").strip()
    if len(found) < SHORTEST_TOKEN:
        raise InputError(f"{path} is too short to be a token. Make a new one with: pulse token {role} --rotate")
    return found


def rotate(role: Role) -> None:
    (home() / f"{role}.token").unlink(missing_ok=True)


def role_of(given: str) -> Role | None:
    return next((role for role in get_args(Role) if same(given, token(role))), None)


def login_link(page_url: str) -> str:
    """It holds a ticket that lapses, and not the token, since a link ends up in a browser's history."""
    return f"{page_url}/login?ticket={issue('login', LINK_LASTS)}"


def issue(purpose: str, lasts: timedelta) -> str:
    """Its name says when it ends, and is like no other's, so that it can be revoked alone."""
    name = f"{int((clock.now() + lasts).timestamp())}-{secrets.token_hex(4)}"
    return f"{name}.{signature(purpose, name)}"


def is_valid(ticket: str, purpose: str) -> bool:
    name, _, signed = ticket.partition(".")
    return same(signed, signature(purpose, name)) and not _has_lapsed(name) and not (home() / REVOKED / name).exists()


def revoke(valid_ticket: str) -> None:
    folder = home() / REVOKED
    folder.mkdir(exist_ok=True)
    (folder / valid_ticket.partition(".")[0]).touch()
    for file in folder.glob("[0-9]*"):
        if _has_lapsed(file.name):
            file.unlink(missing_ok=True)


def signature(*parts: str) -> str:
    return hmac.new(token("owner").encode(), ascii(parts).encode(), "sha256").hexdigest()[:40]


def same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def _has_lapsed(name: str) -> bool:
    return int(name.partition("-")[0]) <= clock.now().timestamp()
