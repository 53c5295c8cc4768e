"""Fills a workflow's ledger with made-up years of use, for benchmarks and tests."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count

from sqlmodel import Session, func, insert, select

from prefect_pulse import clock
from prefect_pulse.ledger import news, observations
from prefect_pulse.ledger.columns import Row
from prefect_pulse.ledger.concerns import REMEMBERED_FOR
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.tables import (
    Change,
    Charge,
    Concern,
    Decision,
    Feedback,
    Improvement,
    Issue,
    Pass,
    Repair,
    Review,
    Run,
    StepRun,
    WorkItem,
)
from prefect_pulse.metrics.observation import Observation
from prefect_pulse.policy.actions import EditFile, Option, Question
from prefect_pulse.policy.modules import ARCHITECTURE, GOAL_WORK, TECHNICAL, TITLES
from prefect_pulse.workflow.folder import PLAN, Workflow

WORDS = ["reader", "subject", "draft", "welcome", "topic", "archive", "partner", "referral", "landing", "cadence"]
DIFF = "--- a/step.py\n+++ b/step.py\n@@ -1,2 +1,2 @@\n import json\n-rows = feed['items']\n+rows = feed['entries']\n"


@dataclass(frozen=True)
class Pace:
    """Besides these, each day has a pass with notes and a work item."""

    runs_a_day: int = 1
    most_steps: int = 5
    labels_a_day: int = 1
    days_between_faults: int = 7
    """Each fault comes with a decision, an issue, a repair and a concern."""
    is_eventful: bool = False
    """Also a failed run, a fix run and a change for each fault, a proposal a week, and Goal Work always waiting."""


CALM = Pace()
BUSY = Pace(runs_a_day=3, most_steps=10, labels_a_day=20, days_between_faults=1, is_eventful=True)


def add_history(workflow: Workflow, days: int, seed: int = 0, pace: Pace = CALM) -> None:
    dice, now = random.Random(seed), clock.now()
    with writing() as session:
        author = _Author(session, workflow, dice, pace)
        for number in range(1, days + 1):
            author.day(number, now - timedelta(days=days + 1 - number))
            if number % 365 == 0 or number == days:
                author.flush()
        for metric in (metric for metric in workflow.config.metrics if not metric.is_built_in):
            observations.replace_days(workflow.id, metric, list(_values(workflow, days, dice, pace.labels_a_day)))
        news.tell(workflow.id, "a good run", "Its last run went well.")


def _values(workflow: Workflow, days: int, dice: random.Random, labels: int) -> Iterator[Observation]:
    today = workflow.today()
    for day in (today - timedelta(ago) for ago in range(days, 0, -1)):
        for shop in range(labels):
            where = (("shop", f"shop {shop}"),) * (labels > 1)
            yield Observation(day, dice.randint(10, 40), (*where, ("topic", dice.choice(WORDS))))


class _Author:
    """It writes plain rows, since making an object of each would take minutes."""

    _TABLES = (
        Pass,
        Run,
        StepRun,
        Review,
        Charge,
        WorkItem,
        Feedback,
        Decision,
        Issue,
        Change,
        Repair,
        Concern,
        Improvement,
    )
    """Each after those that it refers to."""

    def __init__(self, session: Session, workflow: Workflow, dice: random.Random, pace: Pace) -> None:
        self._session, self._dice, self._pace, self._now = session, dice, pace, clock.now()
        self._steps = [step.id for step in workflow.plan.steps[: pace.most_steps]]
        self._metric = primary.id if (primary := workflow.config.primary_metric) else "goal"
        self._blank = {table: vars(table.model_construct(workflow_id=workflow.id)) for table in self._TABLES}
        last = {table: session.exec(select(func.max(table.id))).one() or 0 for table in self._TABLES}
        self._ids = {table: count(number + 1) for table, number in last.items()}
        self._rows: dict[type[Row], list[dict[str, object]]] = defaultdict(list)

    def day(self, number: int, at: datetime) -> None:
        pace = self._pace
        if number % pace.days_between_faults == 0:
            self._fault(str(number), at)
        if pace.is_eventful and number % 7 == 0:
            self._proposal(f"improvement/{number}", at)
        for turn in range(pace.runs_a_day):
            self._run(at + timedelta(turn / pace.runs_a_day), self._steps, "ok")
        self._pass(at, "pass")
        self._item(number, at)

    def flush(self) -> None:
        for table in (table for table in self._TABLES if table in self._rows):
            self._session.connection().execute(insert(table), self._rows.pop(table))

    def _add(self, table: type[Row], **values: object) -> int:
        number = next(self._ids[table])
        self._rows[table].append(self._blank[table] | values | {"id": number})
        return number

    def _words(self, length: int) -> str:
        return " ".join(self._dice.choices(WORDS, k=length // 6))[:length]

    def _digest(self) -> str:
        return f"{self._dice.getrandbits(256):064x}"

    def _run(self, at: datetime, steps: list[str], status: str) -> int:
        """Returns its last step's run."""
        same = {"origin": "owner", "status": status, "started_at": at, "ended_at": at}
        run = self._add(Run, **same)
        same["fingerprint"] = status  # With the same code as a good run, a failure would make its step flaky.
        return [self._add(StepRun, run_id=run, step=step, seconds=self._dice.random(), **same) for step in steps][-1]

    def _pass(self, at: datetime, kind: str) -> None:
        times = {"status": "completed", "started_at": at, "ended_at": at}
        held = self._add(Pass, kind=kind, holder="", **times)
        for module in TITLES if kind == "pass" else [TECHNICAL]:
            said = {"due_reason": self._words(40), "reason": self._words(300), "note": self._words(600)}
            waiting = "Goal Work." if module == GOAL_WORK and self._pace.is_eventful else None
            self._add(Review, pass_id=held, module=module, requests=3, waiting=waiting, **said, **times)
        self._add(Charge, pass_id=held, capped=True, tokens=9000, usd=0.05, at=at)

    def _item(self, number: int, at: datetime) -> None:
        status = self._dice.choice(["done", "done", "dropped", "idea", "in_progress"])
        check = {"metric": self._metric, "check_at": at.date(), "links": [f"pulse/work/{number}.md"]}
        if status == "done":
            verdict = self._dice.choice(["worked", "worse", "no_effect", "unclear"])
            check |= {"since": at.date(), "verdict": verdict, "effect": {"estimate": 0.1, "reason": self._words(150)}}
        self._add(WorkItem, title=self._words(150), detail=self._words(600), status=status, updated_at=at, **check)

    def _decision(self, key: str, at: datetime, module: str, answer: str, *options: Option) -> None:
        asked = Question(kind="question", key=key, title=self._words(150), body=self._words(600), options=options)
        answered = {"state": "applied", "answer": answer, "note": self._words(500), "asked_at": at, "answered_at": at}
        self._add(Decision, key=key, module=module, asked=asked.model_dump(), binding="", **answered)

    def _fault(self, key: str, at: datetime) -> None:
        option = Option(id=self._dice.choice(["1", "reject"]), label=self._words(100))
        self._decision(key, at, GOAL_WORK, option.id, option)
        self._add(Feedback, text=self._words(500), at=at)
        step, of_issue, change = self._steps[0], {}, None
        if self._pace.is_eventful:
            step = self._dice.choice(self._steps)
            of_issue = {"step": step, "began_at": at, "last_step_run_id": self._run(at, [step], "failed")}
            self._pass(at, "fix")
            change = self._change("step.py", at)
        fixed = {"opened_at": at, "closed_at": at, "disposition": "fixed"}
        issue = self._add(Issue, key=key, module=TECHNICAL, title=self._words(200), **fixed, **of_issue)
        mended = {"step": step, "diff": DIFF, "proof": "replay", "state": "written", "change_id": change}
        self._add(Repair, issue_id=issue, key=key, summary=f"Repair {key}.", at=at, **mended)
        if self._now - at < REMEMBERED_FOR:
            self._add(Concern, step=step, gist=key, text=self._words(300), last_seen_at=at, judged=True)

    def _change(self, path: str, at: datetime) -> int:
        versions = [self._digest(), self._digest()]
        written = {"files": {path: versions}, "scope": path, "state": "applied"}
        return self._add(Change, title=self._words(80), announced=True, at=at, **written)

    def _proposal(self, key: str, at: datetime) -> None:
        edit, answer = EditFile(path=PLAN, old="a", new="b", why=key), self._dice.choice(["approve", "reject"])
        options = Option(id="approve", label="Make it", action=edit), Option(id="reject", label="Leave it")
        self._decision(key, at, ARCHITECTURE, answer, *options)
        if answer == "approve":
            self._change(PLAN, at)
        figures = {
            "path": PLAN,
            "version": self._digest(),
            "measure": "seconds",
            "before": 9,
            "expected": 3,
            "verdict": "met" if answer == "approve" else "rejected",
        }
        step = self._dice.choice(self._steps)
        self._add(Improvement, key=key, step=step, title=self._words(80), at=at, checked_at=at, **figures)
