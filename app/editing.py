"""An owner's edits to their own files. Each is checked whole before it is written, and can be undone."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

from pydantic import JsonValue

from prefect_pulse.errors import InputError
from prefect_pulse.ledger import workflows
from prefect_pulse.ledger.tables import Change
from prefect_pulse.tasks import files
from prefect_pulse.workflow.config import Config
from prefect_pulse.workflow.folder import CONFIG, SOUL, Workflow
from prefect_pulse.workflow.json_edit import set_value
from prefect_pulse.workflow.metric import Kind, Metric
from prefect_pulse.workflow.pulse_block import Autonomy, Stop
from prefect_pulse.workflow.reading import parse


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
def editing(workflow: Workflow, title: str) -> Iterator[Draft]:
    with files.turn_on(workflow.id) as folder:
        draft = Draft(workflows.open_by_id(workflow.id))
        before = {CONFIG: draft.config_text, SOUL: draft.soul}
        yield draft
        parse(Config, draft.config_text, CONFIG)
        after = {CONFIG: draft.config_text, SOUL: draft.soul}
        edited = {name: text for name, text in after.items() if text != before[name]}
        draft.change = folder.write(title, edited, by_owner=True)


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
