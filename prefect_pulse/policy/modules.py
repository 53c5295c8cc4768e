"""The four modules of a pass, in the order in which they run."""

from typing import Literal

from prefect_pulse.errors import InputError
from prefect_pulse.wording import suggest

Module = Literal["plan_drift_review", "strategic_review", "architecture_review", "technical_review"]

DRIFT: Module = "plan_drift_review"
GOAL_WORK: Module = "strategic_review"
ARCHITECTURE: Module = "architecture_review"
TECHNICAL: Module = "technical_review"

TITLES: dict[Module, str] = {
    DRIFT: "Plan Drift",
    GOAL_WORK: "Goal Work",
    ARCHITECTURE: "Architecture",
    TECHNICAL: "Technical",
}

SUBFLOWS = {module: f"pulse-{title.lower().replace(' ', '-')}" for module, title in TITLES.items()}
"""The name of each one's flow in Prefect."""

_SHORT_NAMES: dict[str, Module] = {
    "drift": DRIFT,
    "goal-work": GOAL_WORK,
    "architecture": ARCHITECTURE,
    "technical": TECHNICAL,
}


def module_named(name: str) -> Module:
    """A module by its short name, its title or its stored id."""
    wanted = _plain(name)
    for short, module in _SHORT_NAMES.items():
        if wanted in (short, _plain(module), _plain(TITLES[module])):
            return module
    raise InputError(f'There is no module "{name}". {suggest(name, _SHORT_NAMES)}')


def _plain(name: str) -> str:
    return name.lower().replace("_", "-").replace(" ", "-")
