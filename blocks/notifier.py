from prefect.blocks.core import Block
from pydantic import Field, SecretStr


class PulseNotifier(Block):
    """Where Pulse sends notices. Name it as pulse-notifier/NAME, in `notify.to` or in PULSE_NOTIFY."""

    _block_type_name = "Pulse Notifier"
    _block_type_slug = "pulse-notifier"

    urls: SecretStr = Field(title="URLs", description="One or more apprise URLs, with spaces between them.")
