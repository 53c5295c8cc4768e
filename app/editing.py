"""An owner's edits to their own files. Each is checked whole before it is written, and can be undone."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import NamedTuple

from pydantic import JsonValue

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import workflows
from prefect_pulse.ledger.tables import Change
from prefect_pulse.policy.modules import TITLES, Module
from prefect_pulse.tasks import files
from prefect_pulse.workflow.config import Config
from prefect_pulse.workflow.folder import CONFIG, SOUL, Workflow
from prefect_pulse.workflow.json_edit import set_value
from prefect_pulse.workflow.metric import Kind, Metric
from prefect_pulse.workflow.pulse_block import Autonomy, RunAutomatically, Stop
from prefect_pulse.workflow.reading import parse


class Meaning(NamedTuple):
    name: str
    sentence: str


STOP_MEANINGS: dict[Stop, Meaning] = {
    "ask": Meaning(
        "Ask first",
        "Pulse prepares work, and asks before it runs any step. A proven repair still takes effect, in a sandbox.",
    ),
    "run": Meaning("Run steps", "Pulse may run steps that affect nothing outside the folder, and asks for the rest."),
    "edit": Meaning(
        "Edit workflow",
        "Pulse may run those steps and change the plan, and asks before it sends or publishes anything.",
    ),
    "full": Meaning(
        "Full",
        "Pulse may also send, publish, and write proven repairs into your scripts. "
        "It still asks before a step that spends money, or whose effects are unknown.",
    ),
}


class Draft:
    """The text of workflow.json and soul.md while they are being edited."""

    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow
        self.config_text, self.soul = workflow.text(CONFIG), workflow.text(SOUL)
        self.change: Change | None = None

    @property
    def config(self) -> Config:
        return parse(Config, self.config_text, CONFIG)

    def set(self, path: Sequence[str | int], value: JsonValue) -> None:
        self.config_text = set_value(self.config_text, path, value)

    def set_stop(self, stop: Stop) -> None:
        for level, setting in Autonomy.at(stop).model_dump().items():
            self.set(("pulse", "autonomy", level), setting)

    def set_metric(self, metric_id: str, fields: Mapping[str, JsonValue]) -> None:
        """Adds the metric or changes it. The owner's first takes over as primary from the built-in ones."""
        metrics = self.config.metrics
        ids = [metric.id for metric in metrics]
        if metric_id not in ids:
            is_first = all(metric.is_built_in for metric in metrics)
            fields = {"role": "primary" if is_first else "supporting", **fields}
            self.set(("metrics", len(ids)) if ids else ("metrics",), {"id": metric_id} if ids else [{"id": metric_id}])
            ids.append(metric_id)
        for index, metric in enumerate(metrics):
            if fields.get("role") == metric.role == "primary":
                self.set(("metrics", index, "role"), "supporting")
        for name, value in fields.items():
            self.set(("metrics", ids.index(metric_id), name), value)


@contextmanager
def editing(workflow: Workflow, title: str, settings_only: bool = False) -> Iterator[Draft]:
    """An owner who turns Pulse off, or down, does not wait for a run to end."""
    with files.out_of_turn(workflow.id, CONFIG) if settings_only else files.turn_on(workflow.id) as folder:
        draft = Draft(workflows.open_by_id(workflow.id))
        before = {CONFIG: draft.config_text, SOUL: draft.soul}
        yield draft
        parse(Config, draft.config_text, CONFIG)
        after = {CONFIG: draft.config_text, SOUL: draft.soul}
        edited = {name: text for name, text in after.items() if text != before[name]}
        draft.change = folder.write(title, edited, by_owner=True)


def set_stop(workflow: Workflow, stop: Stop) -> Change | None:
    with editing(workflow, f"Moved the slider to {stop}", settings_only=True) as draft:
        draft.set_stop(stop)
    return draft.change


def set_schedule(workflow: Workflow, **fields: str | None) -> Change | None:
    """Fields of `pulse.schedule`. One that is None stays as it is."""
    return _set_in_block(workflow, "Changed the schedule of passes", {("schedule", it): fields[it] for it in fields})


def set_settings(
    workflow: Workflow,
    enabled: bool | None = None,
    per_pass_usd: float | None = None,
    per_month_usd: float | None = None,
    automatic: Mapping[Module, bool] | None = None,
) -> Change | None:
    """One that is None stays as it is."""
    values: dict[tuple[str, ...], JsonValue] = {("enabled",): enabled}
    for name, usd in {"per_pass_usd": per_pass_usd, "per_month_usd": per_month_usd}.items():
        if usd is not None and not 0 <= usd < float("inf"):
            raise InputError("A budget is a number of dollars, zero or more.")
        values["budget", name] = int(usd) if usd is not None and usd == int(usd) else usd
    for module, is_on in (automatic or {}).items():
        if module not in RunAutomatically.model_fields:
            raise InputError(f"{TITLES[module]} runs whenever it is due. To stop it, turn Pulse off.")
        values["run_automatically", module] = is_on
    return _set_in_block(workflow, "Changed Pulse's settings", values)


def _set_in_block(workflow: Workflow, title: str, values: Mapping[tuple[str, ...], JsonValue]) -> Change | None:
    if not (given := {place: value for place, value in values.items() if value is not None}):
        return None
    with editing(workflow, title, settings_only=True) as draft:
        for place, value in given.items():
            draft.set(("pulse", *place), value)
    return draft.change


def existing_metric(config: Config, metric_id: str, kind: Kind | None) -> Metric | None:
    """None for a new metric. An id that is nearly one of the owner's is taken for a typo, unless a kind is given."""
    ids = {metric.id.lower(): metric.id for metric in config.metrics}
    if any(metric.id == metric_id for metric in config.metrics):
        return config.metric(metric_id)
    if not kind and (close := get_close_matches(metric_id.lower(), ids, cutoff=0.8)):
        raise InputError(
            f'{CONFIG}: there is no metric "{metric_id}". Did you mean "{ids[close[0]]}"? '
            "To add a new one, give its --kind."
        )
    return None
