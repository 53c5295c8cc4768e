"""Which `pulse serve` processes are alive on this ledger."""

from pydantic import BaseModel

from prefect_pulse.ledger import leases
from prefect_pulse.ledger.database import is_shared

PURPOSE = "serve"
PAGE = "page"


class Service(BaseModel):
    """What a command needs to know before it hands a flow to this service."""

    api_url: str
    model: str | None
    variables: list[str]
    """The names in its environment."""


def services() -> list[Service]:
    return [Service.model_validate_json(it.detail) for it in leases.all_live() if it.name.startswith(f"{PURPOSE}/")]


def is_left_to_commands() -> bool:
    """Whether a command must send notices and clear up by itself. Another machine's service does neither for it."""
    return is_shared() or not services()


def page_url() -> str | None:
    """Where the page is being served. Of several, the lowest port, so that links do not go now to one, now another."""
    found = (it.detail for it in leases.all_live() if it.name.startswith(f"{PAGE}/"))
    return min(found, key=lambda url: (len(url), url), default=None)
