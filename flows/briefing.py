"""What every brief shares. Each part has its own limit, so a brief stays small at any age."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prefect_pulse import clock
from prefect_pulse.flows.review import Review
from prefect_pulse.ledger import charges, reviews
from prefect_pulse.policy.budget import UPKEEP_SHARE
from prefect_pulse.policy.modules import GOAL_WORK, TITLES
from prefect_pulse.wording import one_line

LONGEST_LINE = 450


class Part(NamedTuple):
    title: str
    lines: Iterable[str]
    room: int
    """In characters."""
    rest: str
    """Where to find what does not fit."""


def sections(review: Review, parts: Iterable[Part]) -> Iterator[str]:
    """Those that have anything to say."""
    for part in parts:
        if shown := list(_fitting(part._replace(lines=map(review.secrets.redact, part.lines)))):
            yield "\n".join([f"# {part.title}", *shown])


def opening(review: Review) -> str:
    workflow, cap = review.workflow, review.workflow.config.pulse.budget.per_pass_requests
    requests = cap - charges.of_pass(review.row.pass_id).requests
    if review.row.module != GOAL_WORK:
        requests = min(requests, int(cap * UPKEEP_SHARE))
    now = clock.now().astimezone(workflow.zone)
    return (
        f"Workflow: {one_line(workflow.title, 100)}. It is {now:%A %Y-%m-%d %H:%M} ({workflow.zone}). "
        f"This pass has at most {requests} requests."
    )


def conclusions(review: Review) -> Iterator[str]:
    """Those of the modules before this one."""
    for earlier in reviews.of_pass(review.row.pass_id):
        if earlier.id < review.row.id and earlier.status != "skipped":
            yield f"{TITLES[earlier.module]}: {earlier.reason}"


def _fitting(part: Part) -> Iterator[str]:
    room = part.room
    for line in (f"- {one_line(line, min(LONGEST_LINE, part.room - 50))}" for line in part.lines):
        room -= len(json.dumps(line, ensure_ascii=False))
        if room < 0:
            yield f"- More in {part.rest}."
            return
        yield line
