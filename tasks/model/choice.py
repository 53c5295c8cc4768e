"""The one model that the owner has named."""

from typing import Any

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider, infer_provider_class

from prefect_pulse.blocks.model import PulseModel
from prefect_pulse.errors import PulseError
from prefect_pulse.settings import settings

BLOCK_PREFIX = "pulse-model/"


class ModelUnusable(PulseError):
    """Only the owner can mend this: no model, a wrong name, a refused key, no credit."""


def chosen_model() -> Model:
    name = settings().model
    if name is None:
        raise ModelUnusable('no model is set. Set PULSE_MODEL to "provider:name".')
    if ":" not in name and not name.startswith(BLOCK_PREFIX):
        raise ModelUnusable(f'PULSE_MODEL is "{name}". Write it as "provider:name", or as "{BLOCK_PREFIX}NAME".')
    try:
        return _from_block(name.removeprefix(BLOCK_PREFIX)) if name.startswith(BLOCK_PREFIX) else infer_model(name)
    except (UserError, ValueError, ImportError, TypeError) as error:
        raise ModelUnusable(f'PULSE_MODEL is "{name}", which cannot be used: {error}') from None


def _from_block(name: str) -> Model:
    block = PulseModel.load(name, _sync=True)  # type: ignore[call-arg]
    assert isinstance(block, PulseModel)
    given = {"api_key": block.api_key and block.api_key.get_secret_value(), "base_url": block.base_url}

    def provider(kind: str) -> Provider[Any]:
        return infer_provider_class(kind)(**{name: value for name, value in given.items() if value})

    return infer_model(block.model, provider)
