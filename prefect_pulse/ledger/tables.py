"""The ledger's tables. A change here needs a migration; a test compares the two."""

from datetime import date, datetime
from typing import Any, ClassVar, Literal

from sqlalchemy import Index, UniqueConstraint, text
from sqlmodel import Field

from prefect_pulse import clock
from prefect_pulse.errors import InputError
from prefect_pulse.ledger.columns import Row, Table, document, word
from prefect_pulse.policy.actions import Option, Question
from prefect_pulse.policy.modules import Module
from prefect_pulse.policy.patches import Patch, Proof
from prefect_pulse.policy.runs import Origin, Status
from prefect_pulse.wording import suggest

PassStatus = Literal["running", "completed", "partial", "failed"]
ReviewStatus = Literal["due", "running", "skipped", "completed", "incomplete", "failed"]
ItemStatus = Literal["idea", "in_progress", "needs_user", "done", "dropped"]
Disposition = Literal["fixed", "not_a_problem", "user_decision", "platform_owned"]
RepairState = Literal["refused", "proposed", "in_force", "written", "deployed", "dropped", "undone", "rejected"]
DecisionState = Literal["open", "answered", "applying", "applied", "failed", "unapplied", "withdrawn"]
ChangeState = Literal["writing", "applied", "undone", "abandoned"]


def _index(table: str, *columns: str) -> Index:
    return Index(f"ix_{table}_{'_'.join(columns)}", "workflow_id", *columns)


def _only(condition: str) -> dict[str, Any]:
    return {"sqlite_where": text(condition), "postgresql_where": text(condition)}


def _one_while(table: str, condition: str) -> Index:
    """At most one row for each key, among those that meet the condition."""
    return Index(f"uq_{table}_key", "workflow_id", "key", unique=True, **_only(condition))


class Registration(Table, table=True):
    __tablename__ = "pulse_workflow"

    id: str = Field(primary_key=True)
    folder: str
    forgotten: bool = False
    registered_at: datetime = Field(default_factory=clock.now)
    digests: dict[str, str] = document(dict)
    """The three files as last seen, to tell when the owner edits one."""
    outputs: dict[str, list[str]] = document(dict)
    """Each step's outputs as last seen, to tell when one is renamed."""
    renamed: dict[str, str | None] = document(dict)
    reviewed: dict[str, str] = document(dict)
    """The mark under which Plan Drift, or the owner, last cleared each step."""
    pulse: dict[str, Any] = document(dict)
    """The `pulse` block as it last could be read."""
    chosen_at: datetime | None = None
    chosen_reason: str = ""
    chosen_under: str = ""
    """The mode, cron and time zone under which that time was chosen."""
    early_at: datetime | None = None
    early_reason: str = ""


class Lease(Table, table=True):
    __tablename__ = "pulse_lease"

    name: str = Field(primary_key=True)
    holder: str
    host: str
    pid: int
    expires_at: datetime
    detail: str = ""


class News(Row, table=True):
    """The latest word on one subject. Ids only grow, so a review remembers how far it has read."""

    __tablename__ = "pulse_news"
    __table_args__ = (UniqueConstraint("workflow_id", "subject"), _index("news", "id"), {"sqlite_autoincrement": True})

    subject: str
    text: str


class Pass(Row, table=True):
    """A pass, or a fix run: a pass of Technical alone, which never moves the timer."""

    __tablename__ = "pulse_pass"
    __table_args__ = (_index("pass", "kind", "id"), _index("pass", "status"), _index("pass", "scheduled_for"))
    letter: ClassVar[str] = "p"
    noun: ClassVar[str] = "pass"

    kind: Literal["pass", "fix"] = word(default="pass")
    holder: str
    flow_run_id: str | None = Field(default=None, index=True)
    scheduled_for: datetime | None = None
    """Set for an automatic pass."""
    started_at: datetime = Field(default_factory=clock.now)
    ended_at: datetime | None = None
    status: PassStatus = word(default="running")
    reason: str = ""


class Review(Row, table=True):
    """One module's part in one pass."""

    __tablename__ = "pulse_review"
    __table_args__ = (
        UniqueConstraint("pass_id", "module"),
        _index("review", "module", "status", "id"),
        _index("review", "started_at"),
        Index("ix_review_whole", "workflow_id", "module", "status", "id", **_only("waiting IS NULL")),
    )

    pass_id: int = Field(foreign_key="pulse_pass.id")
    module: Module = word()
    due_reason: str
    status: ReviewStatus = word(default="due")
    reason: str = ""
    note: str | None = None
    waiting: str | None = None
    """What could not be done without a model."""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    news_read: int = 0
    proposed_at: str | None = None
    proposed_reason: str = ""
    requests: int = 0
    reporting_calls: int = 0
    refused_calls: int = 0


class Audit(Row, table=True):
    """Each result as it was recorded."""

    __tablename__ = "pulse_audit"

    review_id: int = Field(foreign_key="pulse_review.id", index=True)
    at: datetime = Field(default_factory=clock.now)
    result: dict[str, Any] = document(dict)


class Run(Row, table=True):
    __tablename__ = "pulse_run"
    __table_args__ = (_index("run", "started_at"), _index("run", "status", "started_at"))
    letter: ClassVar[str] = "r"
    noun: ClassVar[str] = "run"

    origin: Origin = word()
    route: str | None = None
    later_steps: list[str] = document(list)
    """The steps that it never reached."""
    had_params: bool = False
    """It was given parameters, which are not kept."""
    holder: str = ""
    flow_run_id: str | None = Field(default=None, index=True)
    pass_id: int | None = Field(default=None, foreign_key="pulse_pass.id", index=True)
    started_at: datetime = Field(default_factory=clock.now)
    ended_at: datetime | None = None
    status: Status = word(default="running")


class StepRun(Row, table=True):
    __tablename__ = "pulse_step_run"
    __table_args__ = (
        _index("step_run", "step", "id"),
        _index("step_run", "step", "status", "id"),
        _index("step_run", "step", "started_at"),
        _index("step_run", "untriaged"),
        _index("step_run", "started_at"),
    )

    run_id: int = Field(foreign_key="pulse_run.id", index=True)
    origin: Origin = word()
    step: str
    fingerprint: str = ""
    started_at: datetime = Field(default_factory=clock.now)
    ended_at: datetime | None = None
    seconds: float | None = None
    """How long it took, where that is known."""
    status: Status = word(default="running")
    reason: str = ""
    excerpt: str = ""
    """The start and the end of its output."""
    untriaged: bool = False
    under_repair: str | None = None
    """The key of the repair that was in force."""


class Concern(Row, table=True):
    __tablename__ = "pulse_concern"
    __table_args__ = (UniqueConstraint("workflow_id", "step", "gist"), _index("concern", "judged", "last_seen_at"))
    letter: ClassVar[str] = "n"
    noun: ClassVar[str] = "concern"

    step: str
    gist: str
    text: str
    times: int = 0
    last_seen_at: datetime = Field(default_factory=clock.now)
    judged: bool = False


class Value(Table, table=True):
    __tablename__ = "pulse_observation"

    workflow_id: str = Field(foreign_key="pulse_workflow.id", primary_key=True)
    metric: str = Field(primary_key=True)
    day: date = Field(primary_key=True)
    labels: str = Field(primary_key=True)
    value: float


class WorkItem(Row, table=True):
    __tablename__ = "pulse_goal_work"
    __table_args__ = (
        _index("goal_work", "status", "updated_at"),
        _index("goal_work", "check_at"),
        _index("goal_work", "status", "verdict", "check_at"),
    )
    letter: ClassVar[str] = "w"
    noun: ClassVar[str] = "work item"

    title: str
    status: ItemStatus = word()
    detail: str = ""
    metric: str | None = None
    check_at: date | None = None
    days: int | None = None
    """The length of the window in which its effect is judged. It is fixed before the window opens."""
    since: date | None = None
    """The day it was done, on which that window opens."""
    smallest_lift: float | None = None
    verdict: str | None = None
    effect: dict[str, Any] = document(dict)
    links: list[str] = document(list)
    started_in: int | None = Field(default=None, foreign_key="pulse_pass.id", index=True)
    updated_at: datetime = Field(default_factory=clock.now)


class RuleTest(Row, table=True):
    """A variant of a rule, for the next few runs of a route."""

    __tablename__ = "pulse_rule_test"
    __table_args__ = (_index("rule_test", "runs_left"),)

    item_id: int = Field(foreign_key="pulse_goal_work.id")
    rule: str
    wording: str
    route: str | None = None
    params: dict[str, Any] = document(dict)
    runs: int
    runs_left: int
    first_run_on: date | None = None


class Feedback(Row, table=True):
    __tablename__ = "pulse_feedback"
    __table_args__ = (_index("feedback", "id"),)

    text: str
    at: datetime = Field(default_factory=clock.now)


class Lookup(Row, table=True):
    """A search or a fetch: something that left the machine."""

    __tablename__ = "pulse_lookup"

    review_id: int = Field(foreign_key="pulse_review.id", index=True)
    kind: Literal["search", "fetch"] = word()
    text: str
    title: str = ""
    at: datetime = Field(default_factory=clock.now)


class Issue(Row, table=True):
    __tablename__ = "pulse_issue"
    __table_args__ = (
        UniqueConstraint("workflow_id", "key"),
        _index("issue", "closed_at"),
        _index("issue", "step", "id"),
        Index("ix_issue_register", "disposition", "closed_at"),
    )
    letter: ClassVar[str] = "i"
    noun: ClassVar[str] = "issue"

    key: str
    """The same fault has the same key."""
    module: Module = word()
    step: str | None = None
    title: str
    detail: str = ""
    reopened: int = 0
    last_step_run_id: int | None = Field(default=None, foreign_key="pulse_step_run.id")
    workable: bool = False
    parked_as: str | None = None
    """The parking label that it came with from an old backlog, until a pass reconciles it."""
    found_nothing: bool = False
    """Its old review had found nothing wrong."""
    concern: str | None = None
    """For one that began as a lead: what the step reported."""
    tries: int = 0
    """The model turns that have gone on it with no lasting repair."""
    began_at: datetime | None = None
    """When its step went wrong, from which the time to fix counts."""
    opened_at: datetime = Field(default_factory=clock.now)
    closed_at: datetime | None = None
    disposition: Disposition | None = word(default=None, nullable=True)
    """Only a user_decision can be open, and then it waits for the owner's answer, or for the run that shows it."""
    resolution: str = ""

    @property
    def subject(self) -> str:
        """The key of the notice, and of any decision, about this issue."""
        return f"issue/{self.id}"


class Repair(Row, table=True):
    """A patch for an issue, and what became of it. Those that were refused are kept, for the next try to learn from."""

    __tablename__ = "pulse_repair"
    __table_args__ = (
        _index("repair", "state", "at"),
        _index("repair", "on_trial", "state"),
        _index("repair", "key"),
    )
    letter: ClassVar[str] = "f"
    noun: ClassVar[str] = "repair"

    issue_id: int = Field(foreign_key="pulse_issue.id", index=True)
    key: str
    """The same patch has the same key."""
    step: str
    summary: str
    content: dict[str, Any] = document(dict)
    diff: str
    proof: Proof | None = word(default=None, nullable=True)
    seen: str = ""
    """What its trials showed."""
    state: RepairState = word()
    outcome: str = ""
    change_id: int | None = Field(default=None, foreign_key="pulse_change.id", index=True)
    on_trial: bool = False
    """It is in use, and no real run has gone well with it yet."""
    at: datetime = Field(default_factory=clock.now)
    """When it came to be in this state."""

    @property
    def patch(self) -> Patch:
        return Patch.model_validate(self.content)


class Improvement(Row, table=True):
    """One of Architecture's proposals: a figure of a step, what a change should make of it, and what it did."""

    __tablename__ = "pulse_improvement"
    __table_args__ = (
        _index("improvement", "checked_at"),
        _index("improvement", "id"),
        _index("improvement", "path", "version"),
    )

    key: str
    """That of its decision."""
    step: str
    title: str
    measure: str
    before: float
    expected: float
    at: datetime = Field(default_factory=clock.now)
    applied_at: datetime | None = None
    after: float | None = None
    verdict: str | None = None
    checked_at: datetime | None = None
    path: str = ""
    version: str = ""
    """The file that it was to edit, and the digest of that file then. Both are noted when it ends."""


class Decision(Row, table=True):
    __tablename__ = "pulse_decision"
    __table_args__ = (
        _one_while("decision", "state = 'open'"),
        _index("decision", "state"),
        _index("decision", "answered_at"),
        _index("decision", "key", "id"),
    )
    letter: ClassVar[str] = "d"
    noun: ClassVar[str] = "decision"

    key: str
    module: Module = word()
    asked: dict[str, Any] = document(dict)
    binding: str
    """A digest of what was shown. The answer holds only while that is unchanged."""
    state: DecisionState = word(default="open")
    asked_at: datetime = Field(default_factory=clock.now)
    answer: str | None = None
    note: str | None = None
    answered_at: datetime | None = None
    holder: str = ""
    outcome: str = ""

    @property
    def question(self) -> Question:
        return Question.model_validate(self.asked)

    @property
    def chosen(self) -> Option:
        return self.option(self.answer or "")

    def option(self, name: str) -> Option:
        options = {option.id: option for option in self.question.options}
        if name.strip().lower() not in options:
            raise InputError(f'{self.ref} has no option "{name}". {suggest(name, options)}')
        return options[name.strip().lower()]


class Change(Row, table=True):
    """One write to the workflow's files, all or nothing."""

    __tablename__ = "pulse_change"
    __table_args__ = (
        _index("change", "state"),
        _index("change", "key"),
        _index("change", "announced", "id"),
        _index("change", "at"),
        _index("change", "scope"),
    )
    letter: ClassVar[str] = "c"
    noun: ClassVar[str] = "change"

    title: str
    key: str = ""
    by_owner: bool = False
    announced: bool = False
    """Listed under Did for you."""
    files: dict[str, list[str | None]] = document(dict)
    """For each path, the digests of its content before and after. None means that there is no file."""
    scope: str = "."
    """Its one path, or a folder that holds them all, since no index can look into `files`. Empty if it has none."""
    root: str | None = None
    """The folder that the paths start from, where that is a step's source and not the workflow's own."""
    state: ChangeState = word(default="writing")
    at: datetime = Field(default_factory=clock.now)


class Charge(Row, table=True):
    """One model request: its worst case while it is in flight, then what it cost."""

    __tablename__ = "pulse_charge"
    __table_args__ = (_index("charge", "at"),)

    pass_id: int | None = Field(default=None, foreign_key="pulse_pass.id", index=True)
    step: str | None = None
    capped: bool
    """False for a prompt step in a run that Pulse did not start."""
    upkeep: bool = False
    tokens: int
    usd: float | None = None
    at: datetime = Field(default_factory=clock.now)


class Notice(Row, table=True):
    """The outbox. A standing notice is about a problem, which is announced once for as long as it lasts."""

    __tablename__ = "pulse_outbox"
    __table_args__ = (_one_while("outbox", "standing"), _index("outbox", "standing"))

    key: str
    title: str
    body: str = ""
    standing: bool = False
    at: datetime = Field(default_factory=clock.now)
    send_at: datetime | None = Field(default_factory=clock.now, index=True)
    """When to try next. None once it is sent, or needs no sending."""
    attempts: int = 0
    delivered_to: list[str] = document(list)
    """Digests of the addresses that have it, so that a retry goes only to the others. A "?" marks one unconfirmed."""


class Event(Row, table=True):
    """A pulse.* event that Prefect has not been told yet."""

    __tablename__ = "pulse_event"

    name: str
    payload: dict[str, Any] = document(dict)
    at: datetime = Field(default_factory=clock.now)


class Mark(Table, table=True):
    """How far some recurring job has got: a schedule, a watch, a backup."""

    __tablename__ = "pulse_mark"

    workflow_id: str = Field(foreign_key="pulse_workflow.id", primary_key=True)
    key: str = Field(primary_key=True)
    value: str
