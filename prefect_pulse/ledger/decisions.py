"""Decisions: asked once, answered only by the owner, applied at most once."""

from datetime import datetime

from sqlmodel import col, select, update

from prefect_pulse import clock
from prefect_pulse.errors import InputError, Refused
from prefect_pulse.ledger import events, marks, news, outbox, timer
from prefect_pulse.ledger.database import reading, writing
from prefect_pulse.ledger.tables import Decision, DecisionState
from prefect_pulse.policy.actions import Option, Question
from prefect_pulse.policy.modules import GOAL_WORK, Module
from prefect_pulse.workflow.folder import EDITED

MOST_UNANSWERED = 3
MAX_NOTE = 2000
UNSETTLED: tuple[DecisionState, ...] = ("open", "answered", "applying", "unapplied")
REFUSALS = ("reject", "keep")
"""The answers that say no: to an approval, and to a challenge."""
THE_REST = "the rest of a run"
"""The key of the question that the next run makes moot."""
_NOTHING_DONE = "nothing done/"


def ask(workflow_id: str, module: Module, question: Question, binding: str) -> Decision:
    """The same question is never open twice, and a no stands until what it was about changes."""
    with writing():
        last = last_with(workflow_id, question.key)
        if last and last.binding == binding and last.state == "open":
            return last
        if last and last.binding == binding and last.answer and last.chosen.action is None:
            note = f": {last.note}" if last.note else ""
            raise Refused(f'The owner has answered this ({last.ref}) with "{last.answer}"{note}. That stands.')
        withdraw(workflow_id, question.key, "It was asked again.")
        waiting = sum(decision.module == GOAL_WORK for decision in in_state(workflow_id, "open"))
        if module == GOAL_WORK and waiting >= MOST_UNANSWERED:
            raise Refused(f"{MOST_UNANSWERED} decisions are unanswered already, so no more are raised for now.")
        return _open(workflow_id, module, question, binding)


def ask_again(decision: Decision, why: str, question: Question, binding: str) -> Decision:
    with writing():
        withdraw(decision.workflow_id, decision.key, "It was asked again.")
        question = question.model_copy(update={"body": f"{why}\n{question.body}"})
        again = _open(decision.workflow_id, decision.module, question, binding)
        settle(decision, "withdrawn", f"{why} It is asked again as {again.ref}.")
    return again


def answer(ref: str, option_id: str, note: str | None) -> Decision:
    with writing() as session:
        decision = get(ref)
        option = decision.option(option_id)
        check_note(option, note)
        if not _claim(decision, "open", state="answered", answer=option.id, note=note, answered_at=clock.now()):
            said = f'was answered with "{decision.answer}"' if decision.answer else "was withdrawn"
            raise InputError(f"{decision.ref} {said}. {decision.outcome}".strip())
        text = f'The owner answered {decision.ref} ({decision.question.title}) with "{option.label}".'
        if (draft := decision.question.draft or "").startswith(EDITED):
            text += f" They edited the draft first: {draft}"
        news.tell(decision.workflow_id, f"the answer to {decision.ref}", f"{text} {note or ''}".strip())
        timer.request_early(decision.workflow_id, "you answered a decision")
        events.add(decision.workflow_id, "pulse.decision.answered", id=decision.ref, answer=option.id)
        session.refresh(decision)
    return decision


def check_note(option: Option, note: str | None) -> None:
    if option.needs_note and not (note or "").strip():
        raise InputError(f'"{option.id}" needs your words. Add them with --note "TEXT".')
    if len(note or "") > MAX_NOTE:
        raise InputError(f"A note holds at most {MAX_NOTE:,} characters. Shorten it.")


def amend(decision: Decision, question: Question, binding: str) -> None:
    """The owner has edited what they are about to answer."""
    _claim(decision, "open", asked=question.model_dump(mode="json"), binding=binding)


def last_with(workflow_id: str, key: str) -> Decision | None:
    same = select(Decision).where(Decision.workflow_id == workflow_id, Decision.key == key)
    with reading() as session:
        return session.exec(same.order_by(col(Decision.id).desc()).limit(1)).first()


def answered_since(workflow_id: str, since: datetime) -> list[Decision]:
    found = select(Decision).where(Decision.workflow_id == workflow_id, col(Decision.answered_at) >= since)
    with reading() as session:
        return list(session.exec(found.order_by(col(Decision.answered_at).desc()).limit(500)))


def begin_applying(decision: Decision, holder: str) -> bool:
    """True for exactly one caller."""
    return _claim(decision, "answered", state="applying", holder=holder)


def settle(decision: Decision, state: DecisionState, outcome: str, did_nothing: bool = False) -> None:
    with writing() as session:
        row = session.get_one(Decision, decision.id)
        row.state, row.outcome = state, outcome
        if did_nothing or _did_nothing(row):
            marks.advance(row.workflow_id, f"{_NOTHING_DONE}{row.id}", "yes" if did_nothing else "")


def may_have_happened(decision: Decision) -> bool:
    """Of an answer that was not applied, that is so unless whoever settled it last knew better."""
    return decision.state == "unapplied" and not _did_nothing(decision)


def withdraw(workflow_id: str, key: str, why: str) -> None:
    with writing() as session:
        standing = update(Decision).filter_by(workflow_id=workflow_id, key=key, state="open")
        session.exec(standing.values(state="withdrawn", outcome=why))


def get(ref: str, workflow_id: str | None = None) -> Decision:
    with reading() as session:
        return Decision.by_ref(session, ref, workflow_id)


def in_state(workflow_id: str, *states: DecisionState) -> list[Decision]:
    found = select(Decision).where(Decision.workflow_id == workflow_id, col(Decision.state).in_(states))
    with reading() as session:
        return list(session.exec(found.order_by(col(Decision.id))))


def last_answered(workflow_id: str, most: int) -> list[Decision]:
    found = select(Decision).where(Decision.workflow_id == workflow_id, col(Decision.state).in_(("applied", "failed")))
    with reading() as session:
        return list(session.exec(found.order_by(col(Decision.answered_at).desc()).limit(most)))


def _open(workflow_id: str, module: Module, question: Question, binding: str) -> Decision:
    asked = question.model_dump(mode="json")
    with writing() as session:
        decision = Decision(workflow_id=workflow_id, module=module, key=question.key, asked=asked, binding=binding)
        session.add(decision)
        session.flush()
        answers = [f"pulse answer {decision.ref} {option.id}: {option.label}" for option in question.options]
        lines = [question.body, *question.shown, *answers]
        outbox.post(workflow_id, f"decision/{decision.id}", f"Needs you: {question.title}", "\n".join(lines))
        events.add(workflow_id, "pulse.decision.asked", id=decision.ref, kind=question.kind, title=question.title)
    return decision


def _did_nothing(decision: Decision) -> bool:
    return bool(marks.get(decision.workflow_id, f"{_NOTHING_DONE}{decision.id}"))


def _claim(decision: Decision, expected: DecisionState, **values: object) -> bool:
    with writing() as session:
        return session.exec(update(Decision).filter_by(id=decision.id, state=expected).values(**values)).rowcount == 1
