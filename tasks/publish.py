"""Copying declared outputs to where the owner wants them."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from prefect_pulse.errors import Refused
from prefect_pulse.ledger import leases
from prefect_pulse.tasks.destination import Destination
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.paths import files_at
from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.privacy import Privacy


def publish(workflow: Workflow, steps: Sequence[Step]) -> list[str]:
    """Returns the paths that were copied. Each is the same at the destination as in the folder."""
    if workflow.config.publish is None:
        return []
    destination = Destination(workflow, "publish", workflow.config.publish.to)
    outputs = dict(_public_outputs(workflow, steps, destination.folder))
    with leases.held(f"publish/{workflow.id}", waiting="Waiting for other outputs to be published."):
        for name, file in outputs.items():
            with destination.writing(name) as copy, file.open("rb") as original:
                shutil.copyfileobj(original, copy)
    return list(outputs)


def _public_outputs(workflow: Workflow, steps: Sequence[Step], copies: Path | None) -> Iterator[tuple[str, Path]]:
    privacy = Privacy(workflow)
    for output in (workflow.folder / name for step in steps for name in step.outputs):
        for file in files_at(output):
            if copies and copies.is_relative_to(output) and file.is_relative_to(copies):
                continue  # The destination lies inside this output, and would be copied into itself.
            name = str(file.relative_to(workflow.folder))
            try:
                yield name, privacy.readable(name)
            except Refused as refusal:
                logging.getLogger(__name__).info("Not published: %s", refusal)
