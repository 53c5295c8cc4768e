"""What the API's routes share: the things that an address names, and the kinds of text in a body."""

from typing import Annotated

from fastapi import Depends, Path
from pydantic import BaseModel, ConfigDict, StringConstraints

from prefect_pulse.app.web.finding import or_not_found, require_looked_after
from prefect_pulse.ledger import workflows
from prefect_pulse.workflow.fields import Name
from prefect_pulse.workflow.folder import Workflow
from prefect_pulse.workflow.metric import Metric

Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
"""What a database can store: no NUL, and no half of a surrogate pair."""


class StrictBody(BaseModel):
    """A misspelt field is refused, and so is a value of another type."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, use_attribute_docstrings=True)


def _workflow(workflow_id: Annotated[Name, Path(description="The workflow's id.")]) -> Workflow:
    """By its id alone. A caller cannot name a folder, which would register it."""
    require_looked_after(workflow_id)
    return workflows.open_by_id(workflow_id)


NamedWorkflow = Annotated[Workflow, Depends(_workflow)]


def _metric(workflow: NamedWorkflow, metric_id: Annotated[Name, Path(description="The metric's id.")]) -> Metric:
    with or_not_found():
        return workflow.config.metric(metric_id)


NamedMetric = Annotated[Metric, Depends(_metric)]
