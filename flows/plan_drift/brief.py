"""What Plan Drift's model is told."""

import json
from collections.abc import Iterator, Sequence

from prefect_pulse.flows import briefing
from prefect_pulse.flows.listings import listings
from prefect_pulse.flows.plan_drift.readings import DriftReview, Reading
from prefect_pulse.ledger import runs, workflows
from prefect_pulse.tasks.inspection import fingerprint
from prefect_pulse.wording import listing
from prefect_pulse.workflow.folder import PLAN, Workflow
from prefect_pulse.workflow.paths import files_at
from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.scripts import code_files

_DEFINITION = {"run", "prompt", "deployment", "needs", "outputs", "params", "checks"}


def brief(review: DriftReview) -> str:
    workflow, unread = review.workflow, list(review.unread.values())
    names = dict.fromkeys([*review.unread, *(name for reading in unread for name in reading.neighbours)])
    steps = [workflow.plan.step(name) for name in names]
    parts = [
        briefing.Part("Edited steps", (_edited(workflow, it) for it in unread), 460 * len(unread), PLAN),
        briefing.Part("Found before the last edit", (it.earlier.detail for it in unread if it.earlier), 900, PLAN),
        briefing.Part(f"They and their neighbours, from {PLAN}", map(_definition, steps), 2500, PLAN),
    ]
    code = (name for step in steps for name in code_files(step, workflow.folder))
    return "\n\n".join(
        [
            briefing.opening(review),
            *briefing.sections(review, parts),
            *listings(review, "Their code, as it is now", code, 12_000),
            *listings(
                review, "What they hand over or read, as last written", _handed(workflow, unread), 2500, longest=600
            ),
        ]
    )


def _edited(workflow: Workflow, reading: Reading) -> str:
    step = workflow.plan.step(reading.step)
    since = [run for run in runs.latest(workflow.id, step.id) if run.fingerprint == fingerprint(workflow, step)]
    ran = f"last run since the edit: {since[0].status}" if since else "not run since, so its outputs are from before"
    sides = {
        "consumers": [it.reader for it in reading.hand_overs if it.writer == step.id],
        "producers": [it.writer for it in reading.hand_overs if it.reader == step.id],
    }
    facts = [f"{side}: {listing(list(dict.fromkeys(names)))}" for side, names in sides.items() if names]
    return f"{step.id} ({'; '.join([ran, *facts])})"


def _definition(step: Step) -> str:
    return f"{step.id}: {json.dumps(step.model_dump(include=_DEFINITION, exclude_defaults=True), ensure_ascii=False)}"


def _handed(workflow: Workflow, unread: Sequence[Reading]) -> Iterator[str]:
    """One file stands for a folder. An output that was renamed is under its former name until the step runs."""
    former = {new: old for old, new in workflows.registration(workflow.id).renamed.items()}
    paths = [it.path for reading in unread for it in reading.hand_overs]
    paths += [need for reading in unread for need in workflow.plan.step(reading.step).needs]
    for path in dict.fromkeys(paths):
        found = files_at(workflow.folder / path) or files_at(workflow.folder / former.get(path, path))
        yield from (str(file.relative_to(workflow.folder)) for file in found[-1:])
