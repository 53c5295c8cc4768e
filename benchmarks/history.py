"""Fills a workflow's ledger with made-up years of use, for benchmarks and tests."""

import random
from datetime import timedelta

from sqlmodel import func, insert, select

from prefect_pulse import clock
from prefect_pulse.ledger import news, observations
from prefect_pulse.ledger.columns import Row
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.tables import (
    Charge,
    Concern,
    Decision,
    Feedback,
    Issue,
    Pass,
    Repair,
    Review,
    Run,
    StepRun,
    WorkItem,
)
from prefect_pulse.metrics.observation import Observation
from prefect_pulse.policy.actions import Option, Question
from prefect_pulse.policy.modules import GOAL_WORK, TECHNICAL, TITLES
from prefect_pulse.workflow.folder import Workflow

WORDS = ["reader", "subject", "draft", "welcome", "topic", "archive", "partner", "referral", "landing", "cadence"]
DIFF = "--- a/step.py\n+++ b/step.py\n@@ -1,2 +1,2 @@\n import json\n-rows = feed['items']\n+rows = feed['entries']\n"


def add_history(workflow: Workflow, days: int, seed: int = 0) -> None:
    """A run, a pass with notes, a value and a work item each day; a decision, a repair and a concern each week."""
    dice, own = random.Random(seed), {"workflow_id": workflow.id}
    primary = workflow.config.primary_metric

    def words(length: int) -> str:
        return " ".join(dice.choices(WORDS, k=length))[:length]

    with writing() as session:
        first = {table: session.exec(select(func.max(table.id))).one() or 0 for table in (Run, Pass, Issue)}
        rows: dict[type[Row], list[Row]] = {}

        def add(table: type[Row], **values: object) -> None:
            rows.setdefault(table, []).append(table.model_construct(**own, **values))

        for number in range(1, days + 1):
            at = clock.now() - timedelta(days=days + 1 - number)
            run, held, times = first[Run] + number, first[Pass] + number, {"started_at": at, "ended_at": at}
            add(Run, id=run, origin="owner", status="ok", **times)
            add(Pass, id=held, holder="", status="completed", **times)
            for step in workflow.plan.steps[:5]:
                add(StepRun, run_id=run, origin="owner", step=step.id, status="ok", seconds=dice.random(), **times)
            for module in TITLES:
                said = {"due_reason": words(40), "reason": words(300), "note": words(600), "requests": 3}
                add(Review, pass_id=held, module=module, status="completed", **said, **times)
            add(Charge, pass_id=held, capped=True, tokens=9000, usd=0.05, at=at)
            status = dice.choice(["done", "done", "dropped", "idea", "in_progress"])
            check = {
                "metric": primary.id if primary else "goal",
                "check_at": at.date(),
                "links": [f"pulse/work/{number}.md"],
            }
            if status == "done":
                verdict = dice.choice(["worked", "worse", "no_effect", "unclear"])
                check |= {"since": at.date(), "verdict": verdict, "effect": {"estimate": 0.1, "reason": words(150)}}
            add(WorkItem, title=words(150), detail=words(600), status=status, updated_at=at, **check)
            if number % 7 == 0:
                key, options = str(number), [Option(id=dice.choice(["1", "reject"]), label=words(100))]
                asked = Question(kind="question", key=key, title=words(150), body=words(600), options=options)
                answer = {
                    "state": "applied",
                    "answer": options[0].id,
                    "note": words(500),
                    "answered_at": at,
                    "binding": "",
                }
                add(Feedback, text=words(500), at=at)
                add(Decision, key=key, module=GOAL_WORK, asked=asked.model_dump(), **answer)
                issue, fixed = first[Issue] + number // 7, {"closed_at": at, "disposition": "fixed"}
                add(Issue, id=issue, key=key, module=TECHNICAL, title=words(200), opened_at=at, **fixed)
                mended = {"step": workflow.plan.steps[0].id, "diff": DIFF, "proof": "replay", "state": "written"}
                add(Repair, issue_id=issue, key=key, summary=f"Repair {number}.", at=at, **mended)
                add(Concern, step=workflow.plan.steps[0].id, gist=key, text=words(300), last_seen_at=at, judged=True)
        for table, made in rows.items():
            columns = [name for name in table.model_fields if name != "id" or table in first]
            session.connection().execute(
                insert(table), [{name: row.__dict__[name] for name in columns} for row in made]
            )
        for metric in (metric for metric in workflow.config.metrics if not metric.is_built_in):
            values = [
                Observation(workflow.today() - timedelta(ago), dice.randint(10, 40), (("topic", dice.choice(WORDS)),))
                for ago in range(1, days + 1)
            ]
            observations.replace_days(workflow.id, metric, values)
        news.tell(workflow.id, "a good run", "Its last run went well.")
