"""What Technical's model is told: each failure, the last good run, what has changed since, and earlier attempts."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import PurePosixPath

from prefect_pulse.errors import Refused
from prefect_pulse.flows import briefing
from prefect_pulse.flows.briefing import Part
from prefect_pulse.flows.review import Review
from prefect_pulse.flows.technical.looking import code_of, patched_files
from prefect_pulse.ledger import decisions, issues, repairs, runs, shapes
from prefect_pulse.ledger.issues import MOST_TRIES
from prefect_pulse.ledger.tables import Concern, Issue, StepRun
from prefect_pulse.ledger.views.notes import review_notes
from prefect_pulse.policy.faults import abridged, crash_in
from prefect_pulse.policy.modules import TECHNICAL
from prefect_pulse.tasks.sandbox.isolation import why_unavailable
from prefect_pulse.wording import clip, count, listing, one_line
from prefect_pulse.workflow.codebase import Codebase
from prefect_pulse.workflow.folder import OWNER_FILES, Workflow
from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.scripts import code_files, source_of

ROOM = 13_000
"""Characters for logs and code, shared between the steps of one brief."""


def brief(review: Review, cases: Sequence[Issue], leads: Sequence[Concern]) -> str:
    workflow = review.workflow
    known = {step.id for step in workflow.plan.steps}
    named = [name for name in dict.fromkeys([*(it.step for it in cases), *(it.step for it in leads)]) if name in known]
    steps = [workflow.plan.step(name or "") for name in named[: max(len(cases), 2)]]
    room, more = ROOM // max(len(cases), len(steps), 1), "get_pulse_state"
    general = [
        Part("New leads", (f"{it.ref}, from {it.step}: {it.text}" for it in leads), 1500, more),
        Part("Earlier in this pass", briefing.conclusions(review), 300, more),
        Part("Your last note", _last_note(workflow), 500, more),
    ]
    return "\n\n".join(
        [
            briefing.opening(review),
            *(text for issue in cases for text in _issue(issue, review, room // 4)),
            *briefing.sections(review, general),
            *(
                text
                for step in steps
                if all(it.step != step.id for it in cases)
                for text in _log_of(step, review, room)
            ),
            *(text for step in steps for text in _step(step, review, room * 3 // 4)),
        ]
    )


def _issue(issue: Issue, review: Review, room: int) -> Iterator[str]:
    yield from briefing.sections(
        review, [Part(f"Issue {issue.ref}", _facts(issue, review.workflow), 1500, "get_pulse_state")]
    )
    if issue.detail.strip():
        yield _block("log", abridged(review.secrets.redact(issue.detail))[-room:])
    earlier = [
        f"{it.summary} ({it.state}) {one_line(it.outcome or it.seen, 200)} It added: {_added(it.diff)}"
        for it in repairs.of_issue(issue, MOST_TRIES)
    ]
    yield from briefing.sections(
        review, [Part(f"Earlier attempts at {issue.ref}", earlier, room // 2 + 500, "the past")]
    )


def _log_of(step: Step, review: Review, room: int) -> Iterator[str]:
    """For a step that has only leads."""
    for run in (it for it in runs.latest(review.workflow.id, step.id) if it.excerpt.strip()):
        yield _block(f"log step={json.dumps(step.id)}", abridged(review.secrets.redact(run.excerpt))[-room // 4 :])


def _facts(issue: Issue, workflow: Workflow) -> Iterator[str]:
    bad, step = issues.last_run(issue), workflow.plan.step(issue.step or "")
    assert bad
    yield f"{_when(bad.started_at, workflow)}: {issue.title}"
    back = f" It has come back {count(issue.reopened, 'time')}." * bool(issue.reopened)
    latest = ", ".join(run.status for run in runs.latest(workflow.id, step.id, 8))
    yield f"You have had {issue.tries} of {MOST_TRIES} turns at it.{back} {issue.resolution}"
    yield f"Its latest runs, newest first: {latest}."
    if (answer := decisions.last_with(workflow.id, issue.subject)) and answer.note:
        yield f"The owner says: {answer.note}"
    good = next((run for run in runs.latest(workflow.id, step.id, 50, "ok") if run.id < bad.id), None)
    if good is None:
        yield "It has never run well under Pulse."
        return
    printed = f", and printed: {one_line(good.excerpt[-250:], 250)}" if good.excerpt.strip() else ""
    yield f"It last ran well {_when(good.started_at, workflow)}{printed}"
    yield _changed_since(good, bad, step, workflow)


def _changed_since(good: StepRun, bad: StepRun, step: Step, workflow: Workflow) -> str:
    code, since = Codebase(workflow, step), (good.ended_at or good.started_at).timestamp()
    names = islice((name for name in code.names() if not workflow.producers_of(name)), 3000)
    edited = [name for name in names if (code.root / name).stat().st_mtime > since]
    libraries = code.root.glob("*venv/lib/*/site-packages/*.dist-info")
    edited += [f"the library {path.stem}" for path in libraries if path.stat().st_mtime > since]
    step_too = " The step's own code or settings differ." * (good.fingerprint != bad.fingerprint)
    return f"Changed since: {listing(edited, most=8)}.{step_too}" if edited else "No file has changed since."


def _step(step: Step, review: Review, room: int) -> Iterator[str]:
    yield from briefing.sections(review, [Part(f"Step {step.id}", _about(step, review.workflow), 1300, "plan.json")])
    with suppress(Refused):
        _, code = code_of(review.workflow, step.id)
        patched, names = patched_files(review.workflow, step), code.names()
        needs = [need for need in step.needs if need in names][:2] if not code.is_source else []
        room -= len(needs) * (room // 10)
        for name in needs:
            yield _block(f"file path={json.dumps(name)}", _start_of(name, code, review, room // 10))
        shown = list(needs)
        for name in (name for name in _code_of(step, code, names, review.workflow) if room > 500):
            text = (
                clip(review.secrets.redact(patched[name]), room)
                if name in patched
                else _start_of(name, code, review, room)
            )
            room, shown = room - len(text) - 100, [*shown, name]
            yield _block(f"file path={json.dumps(name)}", text)
        if others := [name for name in names[:60] if name not in (*shown, *OWNER_FILES)]:
            yield f"Its other files: {clip(review.secrets.redact(', '.join(others)), 400)}"


def _about(step: Step, workflow: Workflow) -> Iterator[str]:
    yield step.model_dump_json(exclude_defaults=True, exclude={"id", "title"})
    if step.deployment and not Codebase(workflow, step).is_source:
        yield 'It has no "source", so its code cannot be seen. The owner can add one.'
    yield _how_it_is_proven(step, workflow)
    if step.secrets and step.hosts:
        yield "fetch_host sends no secret. Where the code sends one with a request, work from the log."
    for name in step.outputs[:3]:
        yield from (f"In its last good run, {name} had {it}" for it in shapes.earlier(workflow.id, step.id, name)[-1:])
    if users := [it.id for it in workflow.plan.steps if any(step in workflow.writers_of(need) for need in it.needs)]:
        yield f"Its output is read by {listing(users)}."


def _how_it_is_proven(step: Step, workflow: Workflow) -> str:
    if step.prompt:
        return "It is a prompt step, so the slider decides on a change to its prompt."
    if why_unavailable():
        return "This machine has no sandbox, so a patch goes to the owner untested."
    if step.run and workflow.is_harmless(step):
        return "A patch is proven by replaying the step, so it needs no test unless the fault no longer shows."
    if step.verify:
        return "A patch is proven by its verify command. Add a test unless that would show the fault."
    return "It cannot be run for a trial, so a patch needs a test, which can import its code and its libraries."


def _code_of(step: Step, code: Codebase, public: list[str], workflow: Workflow) -> list[str]:
    """Those in its last traceback, innermost first, then the rest that it runs. A deployment has its own paths."""
    crashes = (crash_in(it.detail) for it in issues.open_issues(workflow.id) if it.step == step.id)
    frames = [frame for crash in crashes if crash for frame in reversed(crash.own_frames)]
    traced = [max(same, key=len) for it in frames if (same := [n for n in public if f"/{it.file}".endswith(f"/{n}")])]
    flow_file = [n for n in public if n.endswith(".py") and PurePosixPath(n).parent.name != "tests"][:3]
    own = flow_file if code.is_source else [name for name in code_files(step, code.root) if name in public]
    return list(dict.fromkeys([*traced, *own]))


def _start_of(name: str, code: Codebase, review: Review, room: int) -> str:
    text = review.secrets.redact(source_of(code.root / name)).replace("\r\n", "\n")
    return (
        "It is not text." if "\0" in text else text if len(text) <= room else f"{text[:room]}\n[read_code has the rest]"
    )


def _last_note(workflow: Workflow) -> Iterator[str]:
    earlier = (it for it in review_notes(workflow.id, TECHNICAL) if it.status != "running" and it.requests)
    return islice((f"{it.at:%Y-%m-%d}: {it.note}" for it in earlier), 1)


def _added(diff: str) -> str:
    return one_line(" ".join(line[1:] for line in diff.splitlines() if line[:1] == "+" and line[:3] != "+++"), 200)


def _block(tag: str, text: str) -> str:
    return f"<{tag}>\n{text.rstrip()}\n</{tag.split()[0]}>"


def _when(at: datetime, workflow: Workflow) -> str:
    return f"{at.astimezone(workflow.zone):%Y-%m-%d %H:%M}"
