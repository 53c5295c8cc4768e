"""Making a workflow around what the owner already runs."""

import json
import re
from pathlib import Path

from pydantic import JsonValue

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import workflows
from prefect_pulse.policy.redaction import Redactor
from prefect_pulse.workflow.config import Config
from prefect_pulse.workflow.folder import CONFIG, PLAN, SOUL, Workflow
from prefect_pulse.workflow.plan import Plan
from prefect_pulse.workflow.reading import parse

_FIRST_METRICS: JsonValue = [
    {
        "id": "success_rate",
        "name": "Runs that succeed, in percent",
        "role": "primary",
        "kind": "rate",
        "target": 95,
        "source": {"builtin": "success_rate"},
    },
    {
        "id": "hours_since_good_run",
        "name": "Hours since the last good run",
        "kind": "rate",
        "direction": "decrease",
        "source": {"builtin": "hours_since_good_run"},
    },
]

FIRST_GOAL = "Every run succeeds."


def require_no_workflow(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name the folder that holds your script.")
    for name in (CONFIG, PLAN):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists already. Edit it, or name another folder.")


def create(folder: Path, steps: list[dict[str, JsonValue]], settings: dict[str, JsonValue]) -> Workflow:
    """Writes the three files. A soul.md that is there already is kept."""
    require_no_workflow(folder)
    config = {"id": new_id(folder), "label": folder.resolve().name, "metrics": _FIRST_METRICS, **settings}
    texts = {PLAN: as_json({"steps": steps}), CONFIG: as_json(config)}
    if any(Redactor()(command) != command for step in steps if isinstance(command := step.get("run"), str)):
        raise InputError('The command holds a credential. Write "$NAME" in its place, and add --secret NAME.')
    parse(Plan, texts[PLAN], PLAN)
    parse(Config, texts[CONFIG], CONFIG)
    if not (folder / SOUL).exists():
        texts[SOUL] = f"## Goals\n\n### Primary\n\n- {FIRST_GOAL}\n\n## Constraints\n"
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    return workflows.open_workflow(str(folder))


def new_id(folder: Path) -> str:
    return workflows.unused_id(slug(folder.resolve().name) or "workflow")


def slug(name: str) -> str:
    return re.sub(r"[^\w]+", "-", name.lower()).strip("-")[:56]


def as_json(document: object) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
