"""What the four modules share: the review that each works in, and the subflow around it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from prefect import Flow, flow
from prefect.client.schemas import State
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from prefect_pulse.errors import Cancelled, PulseError, Refused
from prefect_pulse.ledger import platform_register, reviews, tables, workflows
from prefect_pulse.ledger.reviews import Result
from prefect_pulse.policy.modules import SUBFLOWS, TITLES, Module
from prefect_pulse.tasks.progress import say
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.wording import one_line
from prefect_pulse.workflow.folder import Workflow


@dataclass
class Review:
    row: tables.Review
    workflow: Workflow
    addresses: set[str] = field(default_factory=set)
    """Those that a search or a fetched page has shown in this review."""
    pages: dict[str, str] = field(default_factory=dict)
    calls: int = 0
    """How often its model, or the owner's assistant, has answered or called a tool."""
    closing: Callable[[Result], Result] = field(default=lambda result: result)
    """The module's last word on a model's result, in the transaction that records it. It may refuse, or add to it."""

    def reread(self) -> Workflow:
        """The owner may move the slider, or edit a file, while a model thinks."""
        self.workflow = workflows.open_by_id(self.workflow.id)
        return self.workflow

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets(self.workflow)

    def refuse_credentials(self, text: str, noun: str) -> None:
        """For what would be stored or sent as it is, where hiding a part would change its meaning."""
        if self.secrets.redact(text) != text:
            raise Refused(f"That {noun} holds something like a credential.")


def module_flow(module: Module) -> Callable[[Callable[[Review], None]], Flow[[str, int], State[None]]]:
    """Makes a module a subflow that runs when the Gate found it due. If it fails, the later ones still run."""
    title = TITLES[module]

    def decorate(work: Callable[[Review], None]) -> Flow[[str, int], State[None]]:
        @flow(
            name=SUBFLOWS[module],
            description=work.__doc__,
            flow_run_name=lambda: f"{flow_run.get_parameters()['workflow']}: {title}",
            persist_result=False,
        )
        def subflow(workflow: str, pass_id: int) -> State[None]:
            row = reviews.begin(pass_id, module)
            if row.status == "running":
                say(f"{title}… {row.due_reason}")
                _attempt(work, row)
                row = reviews.current(row)
            ended = Completed if row.status in ("completed", "skipped") else Failed
            return ended(name=row.status.title(), message=row.reason)

        return subflow

    return decorate


def _attempt(work: Callable[[Review], None], row: tables.Review) -> None:
    try:
        work(Review(row, workflows.open_by_id(row.workflow_id)))
    except Cancelled:
        reviews.give_up(row, "incomplete", "It was cancelled.")
    except PulseError as error:
        reviews.give_up(row, "incomplete", one_line(str(error), 500))
    except Exception as error:
        platform_register.enter(row.workflow_id, row.module, error)
        reviews.give_up(row, "failed", f"Pulse itself failed ({type(error).__name__}). Its flow run has the traceback.")
        raise
    reviews.give_up(row, "incomplete", "It ended with no result, so it is due again.")
