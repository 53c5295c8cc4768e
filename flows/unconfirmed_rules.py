"""A rule with no (user request, date) may have been written by a tool, so the owner is asked about it."""

from prefect_pulse.errors import Refused
from prefect_pulse.flows.actions import ask
from prefect_pulse.flows.review import Review
from prefect_pulse.ledger import decisions
from prefect_pulse.ledger.rules import classes as classes_of
from prefect_pulse.policy.actions import Option, Question, SetRule
from prefect_pulse.wording import one_line
from prefect_pulse.workflow.folder import digest
from prefect_pulse.workflow.soul import Rule
from prefect_pulse.workflow.soul_markers import RuleKind


def ask_about_unconfirmed_rules(review: Review) -> int:
    """Also withdraws the questions that the owner has settled by editing soul.md. Returns how many are open."""
    workflow = review.workflow
    rules = {rule.text: rule for rule in workflow.soul.rules}
    for decision in decisions.in_state(workflow.id, "open"):
        question = decision.question
        rule = rules.get(question.rule or "")
        if question.rule and (rule is None or (rule.confirmed and question.kind == "question")):
            decisions.withdraw(workflow.id, decision.key, "The rule was edited in soul.md.")
    asked, classes = 0, classes_of(workflow)
    # A rule that holds a secret is not put in the ledger.
    for rule in (
        rule for rule in rules.values() if not rule.confirmed and review.secrets.redact(rule.text) == rule.text
    ):
        try:
            ask(_question(rule, classes[rule.text]), review)
        except Refused:
            break
        asked += 1
    return asked


def _question(rule: Rule, kind: RuleKind | None) -> Question:
    confirm = Option(id="confirm", label="Yes, it is mine", action=SetRule(rule=rule.text, how="confirm"))
    if kind == "choice":
        other = Option(id="remove", label="No, remove it", action=SetRule(rule=rule.text, how="remove"))
    else:  # Pulse never offers to remove what may protect someone.
        reword = SetRule(rule=rule.text, how="reword")
        other = Option(id="clarify", label="Put it in my own words", action=reword, needs_note=True)
    return Question(
        kind="question",
        key=f"rule/{digest(rule.text)}",
        title=f'Is this rule yours? "{one_line(rule.text, 200)}"',
        body="Your rules file, soul.md, does not say that you asked for it. It binds until you answer.",
        options=[confirm, other],
        rule=rule.text,
    )
