"""Everything that Pulse can do to the world. An action is data, so one that needs a yes can wait in a decision."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from prefect_pulse.policy.patches import Patch, Proof
from prefect_pulse.workflow.plan import Parameters

MOST_TEST_RUNS = 30


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class RunSteps(_Data):
    """A retry stands in for a run that went wrong, and a late run for one that downtime kept from starting.

    An extra run leaves its outputs under pulse/work/.
    """

    kind: Literal["run_steps"] = "run_steps"
    steps: list[str]
    purpose: Literal["extra", "retry", "late"]
    params: Parameters = {}
    inputs: dict[str, str] = {}
    """For a need, the file under pulse/work/ that takes its place in this run."""


class CallTool(_Data):
    """A tool of one of the workflow's MCP servers."""

    kind: Literal["call_tool"] = "call_tool"
    server: str
    tool: str
    arguments: dict[str, JsonValue] = {}


class EditFile(_Data):
    """Replaces one passage of the plan, the schedules, a prompt or a script."""

    kind: Literal["edit_file"] = "edit_file"
    path: str
    old: str
    new: str
    why: str


class StartTest(_Data):
    """Gives the next runs of a route a variant of a rule."""

    kind: Literal["start_test"] = "start_test"
    rule: str
    wording: str
    route: str | None
    runs: int
    params: Parameters = {}


class WriteWork(_Data):
    kind: Literal["write_work"] = "write_work"
    path: str
    content: str
    headline: str | None = None
    """With one, the write is listed under Did for you."""
    key: str = ""


class RewireNeed(_Data):
    """Points a step's need at the new name of the output that it read."""

    kind: Literal["rewire_need"] = "rewire_need"
    step: str
    old: str
    new: str

    @property
    def key(self) -> str:
        return f"rewire/{self.step}/{self.old}/{self.new}"


class SetRule(_Data):
    """With `how="reword"` and no wording, the owner's note is the wording."""

    kind: Literal["set_rule"] = "set_rule"
    rule: str
    how: Literal["confirm", "remove", "reword"]
    wording: str | None = None

    def with_note(self, note: str | None) -> "SetRule":
        return self.model_copy(update={"wording": self.wording or note})


class MarkReviewed(_Data):
    kind: Literal["mark_reviewed"] = "mark_reviewed"
    step: str


class CloseIssue(_Data):
    kind: Literal["close_issue"] = "close_issue"
    issue: str


class WritePatch(_Data):
    """Writes a repair into a step's code."""

    kind: Literal["write_patch"] = "write_patch"
    step: str
    patch: Patch
    proof: Proof | None
    doubts: list[str] = []


class MarkDeployed(_Data):
    """The owner's word that a deployment now runs with a repair."""

    kind: Literal["mark_deployed"] = "mark_deployed"
    repair_key: str


class TryAgain(_Data):
    """Hands an issue back to Technical, with its tries renewed."""

    kind: Literal["try_again"] = "try_again"
    issue_key: str


Action = Annotated[
    RunSteps
    | CallTool
    | EditFile
    | StartTest
    | WriteWork
    | RewireNeed
    | SetRule
    | MarkReviewed
    | CloseIssue
    | WritePatch
    | MarkDeployed
    | TryAgain,
    Field(discriminator="kind"),
]


class Option(_Data):
    """One answer to a decision, and what choosing it does."""

    id: str
    label: str
    action: Action | None = None
    needs_note: bool = False


class Question(_Data):
    """A decision to put to the owner."""

    kind: Literal["approval", "challenge", "question"]
    key: str
    """The same question has the same key."""
    title: str
    body: str
    shown: list[str] = []
    """The exact payload, in words. Code writes this, never a model."""
    bound_to: str = ""
    """Anything besides its actions that makes it a new question when it changes."""
    draft: str | None = None
    """The file that the owner can edit before approving."""
    options: list[Option]
    recommendation: str | None = None
    rule: str | None = None
    """The rule that it is about."""

    def with_action(self, option_id: str, action: Action) -> "Question":
        options = [it.model_copy(update={"action": action}) if it.id == option_id else it for it in self.options]
        return self.model_copy(update={"options": options})
