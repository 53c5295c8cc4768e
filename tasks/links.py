"""Where the owner reaches the page."""

from contextlib import suppress
from urllib.parse import quote

from pydantic import HttpUrl, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import serving
from prefect_pulse.ledger.tables import Decision, Notice


class _Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PULSE_", env_ignore_empty=True)

    url: HttpUrl | None = None


def public_url() -> str | None:
    """PULSE_URL, as a browser writes it in an Origin header."""
    remedy = "Give the page a host of its own, such as https://pulse.example.org."
    try:
        url = _Settings().url
    except ValidationError:
        raise InputError(f"PULSE_URL is not an http or https address. {remedy}") from None
    if url and (url.path != "/" or any(it is not None for it in (url.query, url.fragment, url.username, url.password))):
        raise InputError(f"PULSE_URL has more than a host and a port. {remedy}")
    return str(url).rstrip("/") if url else None


def page_url() -> str | None:
    """None when there is no page to go to."""
    return serving.page_url() or public_url()


def link_to(workflow_id: str, notice: Notice | None = None) -> str | None:
    """The card of a notice's decision, the health tab for an issue, or else For you. It holds no credential."""
    kind, _, number = notice.key.partition("/") if notice else ("", "", "")
    place = {"decision": f"#{Decision.letter}{number}", "issue": "/health"}.get(kind, "")
    with suppress(InputError):  # A wrong PULSE_URL stops pulse serve, and must not hold a notice back as well.
        if url := page_url():
            return f"{url}/w/{quote(workflow_id)}{place}"
    return None
