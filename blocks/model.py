from prefect.blocks.core import Block
from pydantic import Field, SecretStr


class PulseModel(Block):
    """The model that Pulse uses, with its key. Choose it with PULSE_MODEL=pulse-model/NAME."""

    _block_type_name = "Pulse Model"
    _block_type_slug = "pulse-model"

    model: str = Field(description='A pydantic-ai model string, as "provider:name".')
    api_key: SecretStr | None = Field(None, description="Without one, the provider's usual variable is read.")
    base_url: str | None = Field(None, description="The address of a compatible endpoint.")
