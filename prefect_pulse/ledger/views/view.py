from pydantic import BaseModel, ConfigDict


class View(BaseModel):
    """What is shown of the ledger, on the command line, the page and the API alike."""

    model_config = ConfigDict(frozen=True, from_attributes=True, serialize_by_alias=True, defer_build=True)
