"""Plan Drift's code checks: which references are broken, and which of those have one right repair."""

import json
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import PurePosixPath
from typing import NamedTuple, Self

from prefect_pulse.policy.actions import RewireNeed
from prefect_pulse.wording import suggest
from prefect_pulse.workflow.folder import Workflow, digest
from prefect_pulse.workflow.plan import Step

ROUTES = "the routes"
"""Stands in for the step of a breakage that belongs to none."""

_ITS_OWN_WORK = {"run", "prompt", "deployment", "needs", "outputs"}
_WHAT_IT_DOES = _ITS_OWN_WORK | {"checks", "verify", "params", "mcp_servers"}


@dataclass(frozen=True)
class Surroundings:
    """What was found outside the plan."""

    code: Mapping[str, Mapping[str, str]]
    """For each step, the text of its prompt and scripts."""
    own_code: Mapping[str, Collection[str]]
    """For each step, which of those do its work, and are not there only to check it."""
    missing_files: Mapping[str, Collection[str]]
    """For each step, the prompt and scripts that are not there."""
    needs_on_disk: Collection[str]
    renamed: Mapping[str, str | None]
    """Former outputs, each with its new name where that is plain."""
    missing_deployments: Collection[str] = ()


@dataclass(frozen=True)
class Breakage:
    step: str | None
    message: str
    repair: RewireNeed | None = None


class HandOver(NamedTuple):
    writer: str
    path: str
    reader: str


class Clearance(NamedTuple):
    """What a review vouches for."""

    whole: str
    """A step is stale while this differs from its reviewed mark's."""
    work: str
    """The part that only an edit to its own code, command, prompt, needs or outputs changes."""

    @classmethod
    def read(cls, stored: str) -> Self:
        whole, _, work = stored.partition(" ")
        return cls(whole, work)

    def __str__(self) -> str:
        return f"{self.whole} {self.work}"


def fingerprint(step: Step, code: Mapping[str, str]) -> str:
    """Changes when what the step runs, needs, produces or checks does. A new title is not a change."""
    return digest(json.dumps([step.model_dump(include=_WHAT_IT_DOES), code], sort_keys=True))


def review_marks(workflow: Workflow, found: Surroundings, breakages: list[Breakage]) -> dict[str, Clearance]:
    orders = {name: digest(" ".join(steps)) for name, steps in workflow.plan.routes.items()}
    marks = {step.id: [fingerprint(step, found.code[step.id])] for step in workflow.plan.steps}
    for name, steps in sorted(workflow.plan.routes.items()):
        for step in steps:
            marks.get(step, []).append(f"{name} {orders[name]}")
    for breakage in breakages:
        marks.get(breakage.step or "", []).append(breakage.message.partition("\n")[0])
    return {step.id: Clearance(digest("\n".join(marks[step.id])), _work(step, found)) for step in workflow.plan.steps}


def hand_overs(workflow: Workflow) -> list[HandOver]:
    """Each file or folder that one step writes and another needs. A need may be a folder that holds an output."""
    found = []
    for step in workflow.plan.steps:
        for need in step.needs:
            found += [HandOver(writer.id, need, step.id) for writer in workflow.producers_of(need)]
            inside = (output for output in workflow.producers if output.startswith(f"{need}/"))
            found += [HandOver(writer.id, path, step.id) for path in inside for writer in workflow.producers[path]]
    return [it for it in found if it.writer != it.reader]


def find_breakages(workflow: Workflow, found: Surroundings) -> list[Breakage]:
    breakages = list(_missing_steps_and_routes(workflow))
    for step in workflow.plan.steps:
        breakages += _missing_parts(step, workflow, found)
        breakages += filter(None, (_unmet_need(step, need, workflow, found) for need in step.needs))
    return [*breakages, *_late_producers(workflow)]


def path_pattern(path: str) -> re.Pattern[str]:
    """Matches the path where a command names it, and not where it is part of a longer one."""
    return re.compile(rf"(?:(?<![\w./-])|(?<=(?<![\w./-])\./)){re.escape(path)}(?![\w./-])")


def _work(step: Step, found: Surroundings) -> str:
    code = {name: found.code[step.id][name] for name in found.own_code[step.id]}
    return digest(json.dumps([step.model_dump(include=_ITS_OWN_WORK), code], sort_keys=True))


def _missing_steps_and_routes(workflow: Workflow) -> Iterator[Breakage]:
    steps, routes = {step.id: step for step in workflow.plan.steps}, workflow.plan.routes
    for route, names in routes.items():
        for name in (name for name in names if name not in steps):
            yield Breakage(None, f'plan.json: route "{route}" names a missing step "{name}".\n{suggest(name, steps)}')
    for schedule in workflow.config.schedules:
        place = f'workflow.json: schedule "{schedule.id}"'
        if schedule.route is None and len(routes) > 1:
            yield Breakage(None, f'{place} names no route, and the plan has several.\nAdd "route".')
        elif schedule.route is not None and schedule.route not in routes:
            yield Breakage(
                None, f'{place} names a missing route "{schedule.route}".\n{suggest(schedule.route, routes)}'
            )


def _missing_parts(step: Step, workflow: Workflow, found: Surroundings) -> Iterator[Breakage]:
    place, servers = f'plan.json: step "{step.id}"', workflow.config.mcp_servers
    for name in found.missing_files[step.id]:
        yield Breakage(step.id, f"{place} runs {name}, which does not exist.\nRestore the file, or correct its path.")
    for name in (name for name in step.mcp_servers if name not in servers):
        yield Breakage(step.id, f'{place} names a missing MCP server "{name}".\n{suggest(name, servers)}')
    if step.deployment in found.missing_deployments:
        remedy = "Deploy it, correct its name, or point PREFECT_API_URL at its server."
        yield Breakage(
            step.id, f"{place} names the deployment {step.deployment}, which Prefect does not have.\n{remedy}"
        )


def _unmet_need(step: Step, need: str, workflow: Workflow, found: Surroundings) -> Breakage | None:
    place = f'plan.json: step "{step.id}" needs {need}'
    if workflow.producers_of(need):
        return None
    # A former output that is still on disk is last week's file, which is worse than none.
    if (new := found.renamed.get(need)) and new in workflow.producers:
        message = f'{place}, but step "{workflow.producers[new][0].id}" now writes {new}.'
        if script := _code_that_names(need, new, found.code[step.id]):
            return Breakage(step.id, f"{message}\nChange the name in {script} and in the step's needs.")
        # A name that a shell would split or expand cannot simply take the old one's place in a command.
        repair = RewireNeed(step=step.id, old=need, new=new) if shlex.quote(new) == new else None
        return Breakage(step.id, f"{message}\nChange the need.", repair)
    if need in found.needs_on_disk and need not in found.renamed:
        return None
    others = [output for output in workflow.producers if output not in step.outputs]
    remedy = "Add it to the outputs of the step that writes it, or create the file."
    for close in get_close_matches(need, others, n=1, cutoff=0.4):
        remedy = f'Did you mean {close}, from step "{workflow.producers[close][0].id}"?'
    cause = "no step writes any more" if need in found.renamed else "no step writes and is not on disk"
    return Breakage(step.id, f"{place}, which {cause}.\n{remedy}")


def _code_that_names(old: str, new: str, code: Mapping[str, str]) -> str | None:
    name = PurePosixPath(old).name
    return next((script for script, text in code.items() if name in text.replace(new, "")), None)


def _late_producers(workflow: Workflow) -> Iterator[Breakage]:
    steps = {step.id: step for step in workflow.plan.steps}
    for route, names in (workflow.plan.routes or {"": list(steps)}).items():
        place = {name: index for index, name in reversed(list(enumerate(names)))}
        for step in (steps[name] for name in place if name in steps):
            for need in step.needs:
                writers = [writer.id for writer in workflow.producers_of(need) if writer.id in place]
                if writers and min(place[writer] for writer in writers) > place[step.id]:
                    where = f'route "{route}"' if route else "the plan"
                    yield Breakage(
                        step.id,
                        f'plan.json: step "{step.id}" needs {need}, which no earlier step of {where} writes.\n'
                        f'Move step "{writers[0]}" before it.',
                    )
