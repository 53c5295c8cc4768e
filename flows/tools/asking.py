"""Tools that put a decision to the owner. No tool can answer one."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from prefect_pulse import clock
from prefect_pulse.errors import Refused
from prefect_pulse.flows.actions import ask
from prefect_pulse.flows.review import Review
from prefect_pulse.flows.tools.text import Params, Sentences, Title
from prefect_pulse.flows.unconfirmed_rules import ask_about_unconfirmed_rules
from prefect_pulse.ledger import decisions, reviews, rule_tests, rules
from prefect_pulse.ledger.tables import Decision
from prefect_pulse.ledger.views import measures
from prefect_pulse.policy.actions import MOST_TEST_RUNS, Option, Question, SetRule, StartTest
from prefect_pulse.policy.permissions import check_parameters
from prefect_pulse.wording import count, one_line
from prefect_pulse.workflow import soul_edit
from prefect_pulse.workflow.folder import SOUL, digest
from prefect_pulse.workflow.soul import Rule
from prefect_pulse.workflow.soul_markers import RuleKind

KEPT_FOR = timedelta(days=28)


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


def classify_rules(review: Review, choices: list[str], boundaries: list[str]) -> str:
    """Classify the unclassified rules, by their text, for good. If in doubt it is a boundary.

    Args:
        choices: Taste or strategy: topic, length, rhythm, channel, audience, price, tone.
        boundaries: What protects someone: law, safety, ethics, an account's standing, truthfulness, money.
    """
    reviews.running(review.row)
    workflow = review.reread()
    wanted: list[tuple[Rule, RuleKind]] = [(workflow.rule(text), "boundary") for text in boundaries]
    wanted += [(workflow.rule(text), "choice") for text in choices]
    standing = [f"{rules.classify(workflow, rule, kind)}: {rule.text}" for rule, kind in wanted]
    ask_about_unconfirmed_rules(review)  # A choice can be removed, so its question changes.
    return "\n".join(standing) or "None given."


def challenge_rule(
    review: Review,
    rule: str,
    cost: Sentences,
    evidence: Sentences,
    new_wording: Title,
    test_runs: Annotated[int, Field(ge=1, le=MOST_TEST_RUNS)] = 2,
    test_params: Params | None = None,
    route: str | None = None,
    since_answer: Sentences | None = None,
) -> str:
    """Challenge a confirmed choice, given by its text. The owner keeps, tests or changes it. Needs no item.

    Args:
        evidence: Figures from a breakdown, or a source.
        test_params: What every test run gets. Only prompt steps read the wording itself.
        since_answer: If the owner kept this rule before: the new evidence, set against their reason.
    """
    workflow = review.reread()
    found = workflow.rule(rule)
    if rules.classes(workflow)[found.text] != "choice":
        raise Refused("That rule is a boundary, or is not classified yet. A boundary is never challenged.")
    if not found.confirmed:
        raise Refused("That rule is unconfirmed, and the owner is asked about that first.")
    if any(test.rule == found.text for test in rule_tests.active(workflow.id)):
        raise Refused("That rule is under test.")
    soul_edit.reword_rule(
        workflow.text(SOUL), found.text, new_wording, workflow.today()
    )  # refuses what cannot be saved
    key = f"challenge/{digest(found.text)}"
    earlier = decisions.last_with(workflow.id, key)
    if earlier and earlier.state == "open":
        return f"That rule is challenged already, in {earlier.ref}."
    body = [f"Cost: {cost}", f"Evidence: {evidence}", *_against_a_keep(earlier, evidence, since_answer)]

    if workflow.config.primary_metric:
        body.append(measures.lifts(workflow, workflow.config.primary_metric))
    steps = workflow.plan.steps_of(route, None)
    check_parameters(steps, test_params or {})
    options = [Option(id="keep", label="Keep the rule")]
    if test_params or any(step.prompt for step in steps):
        test = StartTest(rule=found.text, wording=new_wording, route=route, runs=test_runs, params=test_params or {})
        options.append(Option(id="test", label=f"Test it for {count(test_runs, 'run')}", action=test))
    change = SetRule(rule=found.text, how="reword", wording=new_wording)
    options.append(Option(id="change", label=f"Change it to: {new_wording}", action=change))
    title = f'Is this rule worth its cost? "{one_line(found.text, 200)}"'
    challenge = Question(
        kind="challenge",
        key=key,
        title=title,
        body="\n".join(body),
        bound_to=evidence,
        options=options,
        recommendation=options[1].id,
        rule=found.text,
    )
    untestable = "" if len(options) == 3 else " It has no test, since no prompt step or test_params would differ."
    return f"Raised as {ask(challenge, review).ref}.{untestable}"


def _against_a_keep(earlier: Decision | None, evidence: str, since_answer: str | None) -> list[str]:
    """A rule that was kept comes back only with new evidence, set against that answer."""
    if earlier is None or earlier.answer != "keep" or earlier.answered_at is None:
        return []
    kept = f"on {earlier.answered_at:%Y-%m-%d}" + (f": {earlier.note}" if earlier.note else ".")
    if clock.now() - earlier.answered_at < KEPT_FOR:
        raise Refused(f"The owner kept this rule {kept} No evidence counts as new for {KEPT_FOR.days} days after that.")
    if not since_answer or evidence == earlier.question.bound_to:
        raise Refused(f"The owner kept this rule {kept} It takes new evidence, and since_answer.")
    return [f"You kept it {kept}", f"New since then: {since_answer}"]
