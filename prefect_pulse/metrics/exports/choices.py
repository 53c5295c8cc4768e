"""How a message names a choice: once for the command line, and once for workflow.json."""

from typing import Literal

Choice = Literal["column", "date_column", "date_order", "decimal", "labels"]


def option(choice: Choice) -> str:
    flag = "label" if choice == "labels" else choice.replace("_", "-")
    return f'--{flag} (or "{choice}" in workflow.json)'
