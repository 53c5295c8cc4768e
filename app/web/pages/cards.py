"""The cards under Needs you: what each shows, and the stamp that binds an answer to it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from prefect_pulse.app.amending import undeclared
from prefect_pulse.app.redacting import redactor
from prefect_pulse.app.web.pages.payload import Piece, pieces, without_excerpt
from prefect_pulse.app.web.pages.plain import plain
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import decisions, work_items
from prefect_pulse.ledger.tables import Decision, ItemStatus
from prefect_pulse.ledger.views import waiting
from prefect_pulse.policy.actions import Question, SetRule, StartTest, WritePatch
from prefect_pulse.policy.modules import GOAL_WORK
from prefect_pulse.wording import printable
from prefect_pulse.workflow.folder import WORK, Workflow, digest
from prefect_pulse.workflow.privacy import Privacy
from prefect_pulse.workflow.reading import read_text

LONGEST_INLINE_DRAFT = 12_000
ITEMS_SEARCHED = 20
_PAST_AN_IDEA: tuple[ItemStatus, ...] = ("needs_user", "in_progress", "done", "dropped")
_KEPT_FILES = re.compile(rf" ({WORK}/\S*\w)")


@dataclass(frozen=True)
class ShownDraft:
    text: str
    can_edit: bool
    """False if a secret in it is hidden, since saving would put the mask in its place."""

    def edited(self, typed: str | None) -> bytes | None:
        """None if it is as it was. A browser changes every line ending, which is no edit."""
        if typed is None or not self.can_edit or (typed := _with_newlines(typed)) == _with_newlines(self.text):
            return None
        return (typed.replace("\n", "\r\n") if "\r\n" in self.text else typed).encode(errors="replace")


@dataclass(frozen=True)
class Card:
    decision: Decision
    question: Question
    draft: ShownDraft | None = None
    """All of it, as it is now."""
    undeclared: str | None = None
    """The one step or tool whose effects can be declared with the answer."""
    work: str | None = None
    """The title of the work item that an approval is for."""

    @property
    def title(self) -> str:
        """The same before and after the answer."""
        if self.question.rule:
            return self.question.title.partition(' "')[0]
        if self.work or self.is_in_a_models_words:
            return printable(self.work or self.question.title)
        return plain(self.question.title)

    @property
    def is_in_a_models_words(self) -> bool:
        kind = self.question.kind
        return kind == "challenge" or (
            kind == "question" and self.decision.module == GOAL_WORK and not self.question.rule
        )

    @property
    def advice(self) -> str | None:
        """For a patch that Pulse cannot vouch for."""
        patch = next((it.action for it in self.question.options if isinstance(it.action, WritePatch)), None)
        if patch is None or self.question.recommendation == "approve":
            return None
        if patch.proof:
            return "It passed its trial, but Pulse has doubts. Say no, unless the change is what you would have made."
        return "Pulse could not test this. Say no, unless the change looks right to you and you can watch the next run."

    @property
    def may_have_happened(self) -> bool:
        return decisions.may_have_happened(self.decision)

    @property
    def stamp(self) -> str:
        return digest(json.dumps([self.decision.binding, self.decision.asked, self.draft and self.draft.text]))

    @property
    def test(self) -> StartTest | None:
        return next((it.action for it in self.question.options if isinstance(it.action, StartTest)), None)

    @property
    def wording(self) -> str | None:
        """What a challenge would put in its rule's place."""
        return next((it.action.wording for it in self.question.options if isinstance(it.action, SetRule)), None)

    @property
    def outcome(self) -> tuple[str, list[str]]:
        """What came of the answer, and the files that it left."""
        return _KEPT_FILES.sub("", self.decision.outcome), _KEPT_FILES.findall(self.decision.outcome)

    def payload(self, with_draft: bool) -> list[Piece]:
        """Without the draft's excerpt, for a card that shows the whole of it."""
        found, draft = pieces(self.question.shown), self.question.draft
        return found if with_draft or not draft else without_excerpt(found, draft)


def cards(workflow: Workflow, on_screen: Sequence[int] = ()) -> list[Card]:
    """A card that is on screen stays there, to say what became of it."""
    found = [card(decision, workflow) for decision in waiting.decisions_to_show(workflow.id, on_screen)]
    approvals = {it.decision.ref for it in found if it.question.kind == "approval"}
    items = work_items.latest(workflow.id, _PAST_AN_IDEA, ITEMS_SEARCHED) if approvals else []
    titles = {ref: item.title for item in items for ref in approvals.intersection(item.links)}
    return [replace(it, work=titles.get(it.decision.ref)) for it in found]


def card(decision: Decision, workflow: Workflow) -> Card:
    question = decision.question
    if decision.state != "open":
        return Card(decision, question)
    return Card(decision, question, _draft(question, workflow), _undeclared(question, workflow))


def _draft(question: Question, workflow: Workflow) -> ShownDraft | None:
    if question.draft is None:
        return None
    try:
        text = read_text(Privacy(workflow).readable(question.draft))
    except InputError:
        return None  # The card shows the stored excerpt, and an approval finds out what has changed.
    with redactor(workflow) as redact:
        shown = redact(text)
    return ShownDraft(shown, can_edit=shown == text)


def _undeclared(question: Question, workflow: Workflow) -> str | None:
    names = [name for option in question.options for name in undeclared(option.action, workflow)]
    return names[0] if len(names) == 1 else None


def _with_newlines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)
