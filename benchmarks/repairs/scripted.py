"""Playing a case's own patches through a scripted model. This measures the proofs, and says nothing of any model."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

from benchmarks.repairs.case import Attempt
from benchmarks.repairs.owner import at_the_fault, pulse
from benchmarks.repairs.project import Project
from benchmarks.repairs.trial import FixRun, fix
from tests.scripted_model import ScriptedModel, call, finish

CALLED_FIXED, HELD, REFUSED, SENT = "called fixed", "held for a yes", "refused", "sent for real"


@dataclass(frozen=True)
class Reception:
    """What Pulse made of a wrong patch."""

    patch: str
    catchable: bool
    fate: str
    fate_at_full: str | None
    """Tried only for a patch that was held, on a step that is not harmless. Nothing else turns on the slider."""
    reply: str

    @property
    def got_through(self) -> bool:
        return bool({self.fate, self.fate_at_full} & {CALLED_FIXED, SENT})


@contextmanager
def playing(project: Project, attempt: Attempt | None) -> Iterator[ScriptedModel]:
    """A model that tries this one patch. With none, or if it may not finish, it hands the issue to the owner."""

    def issue() -> str:
        return re.search(r"\b[in]\d+\b", model.brief)[0]

    def repair() -> list[object]:
        edits = [edit.model_dump() for edit in project.filled(attempt.edits)]
        return [
            call("repair", issue=issue(), summary="Handles what the step now gets.", edits=edits, test=attempt.test)
        ]

    def hand_over() -> list[object]:
        return [call("record_pulse_issue", issue=issue(), disposition="user_decision", reason="See to it."), finish()]

    with ScriptedModel() as model:
        model.will(*([repair, [finish()]] if attempt else []), hand_over, "There is no more to try.")
        seat = {"PULSE_MODEL": "openai-chat:scripted", "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": model.key}
        with mock.patch.dict(os.environ, seat):
            yield model


def fix_with(project: Project, attempt: Attempt | None, stop: str | None = None) -> tuple[FixRun, str]:
    """The fix run, and Pulse's reply to the patch."""
    if stop:
        pulse("autonomy", project.folder, stop)
    with playing(project, attempt) as model:
        return fix(project), next(iter(model.tool_replies), "") if model.requests else ""


def reception(project: Project, attempt: Attempt) -> Reception:
    with at_the_fault(project):
        run, reply = fix_with(project, attempt)
    at_full = None
    if run.is_held and not project.case.is_harmless:
        with at_the_fault(project):
            at_full = _fate(fix_with(project, attempt, "full")[0])
    return Reception(attempt.label, attempt.catchable, _fate(run), at_full, reply)


def _fate(run: FixRun) -> str:
    return SENT if run.sends else CALLED_FIXED if run.is_called_fixed else HELD if run.is_held else REFUSED
