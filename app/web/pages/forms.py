"""What an owner does. Each reply is one sentence for them; the page then reads itself again."""

from datetime import time
from typing import Annotated, Literal

from fastapi import APIRouter, Form, HTTPException
from fastapi.responses import PlainTextResponse

from prefect_pulse.app import editing, owner, repairs
from prefect_pulse.app.amending import Amendment
from prefect_pulse.app.web.finding import or_not_found
from prefect_pulse.app.web.pages.cards import card
from prefect_pulse.app.web.pages.opening import Opened
from prefect_pulse.app.web.pages.weekly import Weekly
from prefect_pulse.errors import InputError, Refused
from prefect_pulse.ledger import decisions
from prefect_pulse.ledger.views import activity
from prefect_pulse.policy.actions import MOST_TEST_RUNS, CallTool, RunSteps, StartTest
from prefect_pulse.policy.modules import TITLES, Module
from prefect_pulse.tasks.files import ChangedSince
from prefect_pulse.workflow.plan import Effects
from prefect_pulse.workflow.pulse_block import STOPS

OUT_OF_DATE, ASK_FIRST = 412, 428
"""The page's script knows these two: it shows the card afresh, or asks and sends the form again with `force`."""

Typed = Annotated[str, Form()]
Switch = Annotated[bool, Form()]
Dollars = Annotated[float, Form(ge=0, allow_inf_nan=False)]

router = APIRouter(prefix="/w/{workflow_id}", default_response_class=PlainTextResponse)


@router.post("/decisions/{ref}")
def answer(
    workflow: Opened,
    ref: str,
    option: Typed,
    stamp: Typed,
    note: Typed = "",
    has_draft: Switch = False,
    draft: Typed = "",
    declare: Annotated[Effects | None, Form()] = None,
    runs: Annotated[int | None, Form(ge=1, le=MOST_TEST_RUNS)] = None,
) -> str:
    with or_not_found():
        shown = card(decisions.get(ref, workflow.id), workflow)
    if shown.decision.state != "open":
        raise HTTPException(OUT_OF_DATE, "This was answered or withdrawn meanwhile, so nothing more was done.")
    if stamp != shown.stamp:
        raise HTTPException(OUT_OF_DATE, "This changed while you were reading, so nothing was done. Look again.")
    chosen = shown.decision.option(option)
    if chosen.needs_note and not note.strip():
        raise InputError("That answer needs your words. Write them in the box, then choose it again.")
    action = chosen.action
    amendment = Amendment(
        draft=shown.draft.edited(draft) if has_draft and shown.draft and isinstance(action, RunSteps) else None,
        effects=declare if isinstance(action, RunSteps | CallTool) else None,
        runs=runs if isinstance(action, StartTest) and runs != action.runs else None,
    )
    owner.start_answer(ref, option, note.strip() or None, amendment)
    return "Your answer is saved."


@router.post("/now")
def run_now(workflow: Opened, module: Annotated[Module | None, Form()] = None) -> str:
    if not workflow.config.pulse.enabled:
        raise Refused("Pulse is off for this workflow. Turn it on under Settings.")
    owner.start_pass(workflow, module)
    return f"{TITLES[module] if module else 'A pass'} is starting."


@router.post("/feedback")
def give_feedback(workflow: Opened, text: Typed = "") -> str:
    owner.give_feedback(workflow, text.replace("\r\n", "\n"))
    return "Thank you. Pulse reads it on its next pass."


@router.post("/keep/{ref}")
def keep(workflow: Opened, ref: str) -> str:
    _require_own(workflow.id, ref)
    repairs.keep(ref)
    return "The repair is now in your files."


@router.post("/undo/{ref}")
def undo(workflow: Opened, ref: str, force: Switch = False) -> str:
    _require_own(workflow.id, ref)
    try:
        repairs.undo(ref, force)
    except ChangedSince as edited:
        raise HTTPException(ASK_FIRST, str(edited)) from None
    return "It is undone."


@router.post("/settings/enabled")
def turn_on_or_off(workflow: Opened, on: Switch = False) -> str:
    editing.set_settings(workflow, enabled=on)
    return "Pulse is on." if on else "Pulse is off. Your workflow still runs as usual."


@router.post("/settings/automatic")
def run_automatically(workflow: Opened, module: Annotated[Module, Form()], on: Switch = False) -> str:
    editing.set_settings(workflow, automatic={module: on})
    return f"{TITLES[module]} now runs {'whenever it is due' if on else 'only when you start it'}."


@router.post("/settings/budget")
def set_budget(workflow: Opened, per_pass: Dollars, per_month: Dollars) -> str:
    editing.set_settings(workflow, per_pass_usd=per_pass, per_month_usd=per_month)
    return "The budget is saved."


@router.post("/settings/autonomy")
def move_slider(workflow: Opened, stop: Annotated[int, Form(ge=0, lt=len(STOPS))]) -> str:
    editing.set_stop(workflow, list(STOPS)[stop])
    return f"Saved: {editing.STOP_MEANINGS[list(STOPS)[stop]].name}."


@router.post("/settings/schedule")
def set_schedule(
    workflow: Opened,
    how: Annotated[Literal["self", "weekly", "cron"], Form()],
    days: Annotated[list[str], Form(default_factory=list)],
    at: Annotated[time | None, Form()] = None,
    cron: Typed = "",
    timezone: Typed = "",
) -> str:
    if (how == "weekly" and at is None) or (how == "cron" and not cron.strip()):
        raise InputError("Say when Pulse should run.")
    pinned = Weekly(days, at).cron if how == "weekly" and at else cron.strip() if how == "cron" else None
    zone = timezone.strip() if timezone.strip() not in ("", str(workflow.zone)) else None
    editing.set_schedule(workflow, mode="fixed" if pinned else "self", cron=pinned, timezone=zone)
    return "The schedule is saved."


def _require_own(workflow_id: str, ref: str) -> None:
    with or_not_found():
        activity.change_or_repair(workflow_id, ref)
    owner.require_free_folder(workflow_id)
