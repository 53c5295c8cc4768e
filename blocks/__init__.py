"""What an owner sets up in Prefect. Prefect finds these through the `prefect.collections` entry point."""

from prefect_pulse.blocks.destination import PulseDestination
from prefect_pulse.blocks.model import PulseModel
from prefect_pulse.blocks.notifier import PulseNotifier

__all__ = ["PulseDestination", "PulseModel", "PulseNotifier", "register"]


def register() -> None:
    """Makes the blocks appear in the Prefect UI. Doing it again changes nothing."""
    for block in (PulseModel, PulseNotifier, PulseDestination):
        block.register_type_and_schema(_sync=True)  # type: ignore[call-arg]
