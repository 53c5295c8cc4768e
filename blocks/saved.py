"""Fetching a block that the owner has saved."""

from typing import TypeVar

import httpx
from prefect.blocks.core import Block
from prefect.settings import get_current_settings

from prefect_pulse.errors import InputError, PulseError

Kind = TypeVar("Kind", bound=Block)


def has_server() -> bool:
    """Without one, Prefect would look for a block in a temporary server of its own."""
    return bool(get_current_settings().api.url)


def saved(kind: type[Kind], reference: str) -> Kind:
    """The block that SLUG/NAME refers to."""
    if not has_server():
        raise PulseError(f"The block {reference} needs a Prefect server. Start pulse serve, or set PREFECT_API_URL.")
    try:
        block = kind.load(reference.partition("/")[2], _sync=True)  # type: ignore[call-arg]
    except ValueError:  # Prefect's word for a block that does not exist
        raise InputError(f"There is no block {reference}. Create it under Blocks in the Prefect UI.") from None
    except (httpx.HTTPError, RuntimeError):
        raise PulseError(f"The block {reference} could not be loaded. Check the server with: pulse doctor") from None
    assert isinstance(block, kind)
    return block
