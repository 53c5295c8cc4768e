"""Tools that put a decision to the owner. No tool can answer one."""

from typing import Annotated

from pydantic import Field

from prefect_pulse.errors import Refused
from prefect_pulse.flows.actions import ask
from prefect_pulse.flows.review import Review
from prefect_pulse.flows.tools.text import Sentences, Title
from prefect_pulse.policy.actions import Option, Question, SetRule
from prefect_pulse.wording import one_line
from prefect_pulse.workflow import soul_edit
from prefect_pulse.workflow.folder import SOUL, digest


def ask_owner(
    review: Review,
    question: Title,
    context: Sentences,
    options: Annotated[list[Title], Field(min_length=2, max_length=4)],
) -> str:
    """Ask what only the owner knows. Put the option you recommend first. Needs no item; answered by a later pass."""
    choices = [Option(id=str(number), label=label) for number, label in enumerate(options, 1)]
    choices.append(Option(id="other", label="Something else", needs_note=True))
    key = f"question/{digest(' '.join(question.casefold().split()))}"
    asked = Question(kind="question", key=key, title=question, body=context, options=choices, recommendation="1")
    return f"Asked as {ask(asked, review).ref}."


def challenge_rule(review: Review, rule: str, cost: Sentences, evidence: Sentences, new_wording: Title) -> str:
    """Propose new wording for a confirmed choice, given by its text, that costs the goal. It binds until answered."""
    workflow = review.reread()
    found = workflow.rule(rule)
    if found.kind != "choice":
        raise Refused("That rule is a boundary, or is treated as one. A boundary is never challenged.")
    if not found.confirmed:
        raise Refused("That rule is unconfirmed, and the owner is asked about that first.")
    soul_edit.reword_rule(
        workflow.text(SOUL), found.text, new_wording, workflow.today()
    )  # refuses what could not be saved
    change = SetRule(rule=found.text, how="reword", wording=new_wording)
    challenge = Question(
        kind="challenge",
        key=f"challenge/{digest(found.text)}",
        title=f'Is this rule worth its cost? "{one_line(found.text, 200)}"',
        body=f"Cost: {cost}\nEvidence: {evidence}",
        options=[
            Option(id="keep", label="Keep the rule"),
            Option(id="change", label=f"Change it to: {new_wording}", action=change),
        ],
        recommendation="change",
        rule=found.text,
    )
    return f"Raised as {ask(challenge, review).ref}."
