from typing import Literal

from prefect_pulse.app.cli.terminal import show_json
from prefect_pulse.workflow.config import Config
from prefect_pulse.workflow.plan import Plan


def schema(file: Literal["workflow", "plan"], /) -> None:
    model = Config if file == "workflow" else Plan
    show_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()})
