"""Whether one more request fits in the budget."""

from dataclasses import dataclass

from prefect_pulse.errors import PulseError
from prefect_pulse.workflow.pulse_block import Budget

UPKEEP_SHARE = 0.5


class OverBudget(PulseError):
    """The next request could pass a cap, so it was not sent."""


@dataclass(frozen=True)
class Spend:
    usd: float = 0
    requests: int = 0
    unpriced_requests: int = 0
    unpriced_tokens: int = 0

    @classmethod
    def of_request(cls, tokens: int, usd: float | None) -> "Spend":
        return cls(0, 1, 1, tokens) if usd is None else cls(usd, 1)


def check_budget(budget: Budget, worst: Spend, this_pass: Spend, this_month: Spend, share: float = 1) -> None:
    """Raises unless the worst case of a request, on top of what is spent or reserved, stays within every cap."""
    caps = {
        "per_pass_usd": (worst.usd, this_pass.usd),
        "per_month_usd": (worst.usd, this_month.usd),
        "per_pass_requests": (worst.requests, this_pass.requests),
        "per_month_requests": (worst.unpriced_requests, this_month.unpriced_requests),
        "per_pass_tokens": (worst.unpriced_tokens, this_pass.unpriced_tokens),
        "per_month_tokens": (worst.unpriced_tokens, this_month.unpriced_tokens),
    }
    for name, (more, spent) in caps.items():
        cap = getattr(budget, name)
        # A budget of no money also stops a model whose price is unknown, and so counts as nothing.
        if cap == 0 or (more and spent + more > cap * share):
            whose = "upkeep's half of " if share < 1 else ""
            raise OverBudget(
                f"The next model request could pass {whose}the budget ({name} is {cap:,.10g}). "
                'Raise it under "pulse": {"budget"} in workflow.json to let Pulse go on.'
            )
