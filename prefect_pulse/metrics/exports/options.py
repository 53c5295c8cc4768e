"""How a message names an option: once for the command line, and once for workflow.json."""

from typing import Literal

OptionName = Literal["column", "date_column", "date_order", "decimal", "labels"]


def option(name: OptionName) -> str:
    flag = "label" if name == "labels" else name.replace("_", "-")
    return f'--{flag} (or "{name}" in workflow.json)'
