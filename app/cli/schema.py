from datetime import timedelta
from typing import Any, Literal

from pydantic.json_schema import GenerateJsonSchema

from prefect_pulse.app.cli.terminal import show_json
from prefect_pulse.workflow.config import Config
from prefect_pulse.workflow.fields import write_duration
from prefect_pulse.workflow.plan import Plan


class _ForEditors(GenerateJsonSchema):
    """An editor offers a default as the value to type, so each is written as an owner would write it."""

    def encode_default(self, dft: Any) -> Any:
        return write_duration(dft) if isinstance(dft, timedelta) else super().encode_default(dft)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema(file: Literal["workflow", "plan"], /) -> None:
    """
    Args:
        file: The file to describe. Save the schema, and give its path as "$schema" for your editor to use it.
    """
    model = Config if file == "workflow" else Plan
    show_json({"$schema": _ForEditors.schema_dialect, **model.model_json_schema(schema_generator=_ForEditors)})
