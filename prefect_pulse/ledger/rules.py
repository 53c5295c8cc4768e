"""The class that Goal Work gave each unmarked rule. The owner's own marker always wins."""

from prefect_pulse.ledger import marks
from prefect_pulse.ledger.database import writing
from prefect_pulse.workflow.folder import Workflow, digest
from prefect_pulse.workflow.soul import Rule
from prefect_pulse.workflow.soul_markers import RuleKind

_PREFIX = "class/"


def classes(workflow: Workflow) -> dict[str, RuleKind | None]:
    """By the rule's text. None, for one not yet classified, is treated as a boundary."""
    given: dict[str, RuleKind] = {
        key: "choice" if kind == "choice" else "boundary" for key, kind in marks.under(workflow.id, _PREFIX).items()
    }
    return {rule.text: rule.kind or given.get(digest(rule.text)) for rule in workflow.soul.rules}


def classify(workflow: Workflow, rule: Rule, kind: RuleKind) -> RuleKind:
    """Returns the class that stands. It is given once, so a boundary cannot be made a choice when that would suit."""
    with writing():
        if standing := classes(workflow)[rule.text]:
            return standing
        marks.advance(workflow.id, _PREFIX + digest(rule.text), kind)
    return kind
