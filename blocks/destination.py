from prefect.blocks.core import Block
from prefect.types import SecretDict
from pydantic import Field


class PulseDestination(Block):
    """Where Pulse puts backups or outputs. Name it as pulse-destination/NAME, in `backup.to` or `publish.to`."""

    _block_type_name = "Pulse Destination"
    _block_type_slug = "pulse-destination"

    url: str = Field(title="URL", description="A folder, or an fsspec URL such as s3://bucket/path.")
    storage_options: SecretDict = Field(
        default_factory=lambda: SecretDict({}), description="What fsspec needs to connect, such as a key and a secret."
    )
