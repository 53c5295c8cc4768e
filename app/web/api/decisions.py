"""Reading and answering decisions."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Path
from pydantic import BaseModel, ConfigDict

from prefect_pulse.app import owner
from prefect_pulse.app.amending import Amendment
from prefect_pulse.app.web.api.shapes import NamedWorkflow, StrictBody, Text
from prefect_pulse.app.web.finding import or_not_found
from prefect_pulse.ledger import decisions, recovery
from prefect_pulse.ledger.tables import Decision, DecisionState
from prefect_pulse.workflow.plan import Effects

router = APIRouter(tags=["Decisions"])


class Choice(BaseModel):
    id: str
    label: str
    needs_note: bool


class DecisionView(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    workflow_id: str
    kind: Literal["approval", "challenge", "question"]
    title: str
    body: str
    shown: list[str]
    """Exactly what will happen. Code writes this, never a model."""
    options: list[Choice]
    recommendation: str | None
    rule: str | None
    draft: str | None
    """The file whose text can be replaced in the answer."""
    state: DecisionState
    asked_at: datetime
    answer: str | None
    note: str | None
    answered_at: datetime | None
    outcome: str
    """What came of the answer, or why nothing did."""


class Answer(StrictBody):
    option: Text
    """Those of an approval are approve and reject."""
    note: Text | None = None
    """Your reason, which Goal Work reads; or, to clarify a rule, its new wording."""
    draft: Text | None = None
    """Approve this text in place of the draft."""
    declare: Effects | None = None
    """Also declare the effects of the undeclared step or tool."""
    runs: int | None = None
    """For the answer test: how many runs."""


def _decision(decision_id: Annotated[str, Path(description="Such as d3.")]) -> Decision:
    with or_not_found():
        return decisions.get(decision_id)


NamedDecision = Annotated[Decision, Depends(_decision)]


@router.get("/workflows/{workflow_id}/decisions")
def list_decisions(workflow: NamedWorkflow) -> list[DecisionView]:
    """The decisions that are open, oldest first."""
    return [_view(it) for it in decisions.in_state(workflow.id, "open")]


@router.get("/decisions/{decision_id}")
def read_decision(decision: NamedDecision) -> DecisionView:
    """One decision, in any state."""
    recovery.sweep(decision.workflow_id)
    return _view(decisions.get(decision.ref))


@router.post("/decisions/{decision_id}/answer", status_code=202)
def answer_decision(decision: NamedDecision, body: Answer) -> DecisionView:
    """Returns once the answer is stored. Read the decision until its state is neither answered nor applying."""
    amendment = Amendment(None if body.draft is None else body.draft.encode(), body.declare, body.runs)
    return _view(owner.start_answer(decision.ref, body.option, body.note, amendment))


def _view(decision: Decision) -> DecisionView:
    return DecisionView.model_validate(decision.question.model_dump() | decision.model_dump() | {"id": decision.ref})
