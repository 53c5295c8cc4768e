"""Setting up the sample newsletter, with a made-up history that says it is."""

import csv
import random
import shutil
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from prefect_pulse.app.creating import new_id
from prefect_pulse.errors import InputError
from prefect_pulse.ledger import work_items, workflows
from prefect_pulse.ledger.database import writing
from prefect_pulse.ledger.tables import WorkItem
from prefect_pulse.workflow.folder import CONFIG, PLAN, Workflow
from prefect_pulse.workflow.json_edit import set_value

HISTORY = "data/sample-signups.csv"
DAYS = 180
PAST_WORK_DAYS, PAST_WORK_LIFT = 14, 1.6

_PULL_OF_TOPIC = {"testing": 1.45, "packaging": 1.0, "typing": 1.0, "asyncio": 0.95}
_PULL_OF_WEEKDAY = (1.05, 1.1, 1.05, 1.0, 0.95, 0.75, 0.8)


def is_in(folder: Path) -> bool:
    return (folder / HISTORY).exists()


def set_up(folder: Path) -> Workflow:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Name a new folder: pulse demo DIR")
    source = Path(__file__).with_name("newsletter")
    shutil.copytree(
        source, folder, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    config = folder / CONFIG
    config.write_text(set_value(config.read_text(), ("id",), new_id(folder)))
    today = Workflow.load(folder).today()
    config.write_text(set_value(config.read_text(), ("metrics", 0, "target_date"), str(today + timedelta(DAYS))))
    with (folder / HISTORY).open("w", newline="") as file:
        csv.writer(file).writerows(
            [["# Sample data, made up by pulse demo"], ["Date", "Topic", "Sign-ups"], *_history(today)]
        )
    workflow = workflows.open_workflow(str(folder))
    _add_past_work(workflow)
    return workflow


def _add_past_work(workflow: Workflow) -> None:
    """The item and its lift are made up, and say so. Its verdict is left for the pass to work out."""
    item = WorkItem(workflow_id=workflow.id, status="done", metric="signups", days=PAST_WORK_DAYS, title="")
    item.title = "Sample history: added a sign-up link to the footer of every issue"
    with writing() as session:
        work_items.mark_done(item, workflow.today() - timedelta(PAST_WORK_DAYS))
        session.add(item)


def rename_an_output(workflow: Workflow) -> str:
    """The slip that an owner makes: one step's output is renamed, and the step that reads it is forgotten."""
    plan = workflow.folder / PLAN
    plan.write_text(plan.read_text().replace("out/items.json", "out/articles.json", 2))
    return 'To give Pulse something to find, "collect" now writes out/articles.json; "draft" still needs the old name.'


def _history(today: date) -> Iterator[tuple[date, str, int]]:
    dice = random.Random(1)
    for day in (today - timedelta(ago) for ago in range(DAYS, 0, -1)):
        topic = dice.choice(list(_PULL_OF_TOPIC))
        usual = 22 * _PULL_OF_TOPIC[topic] * _PULL_OF_WEEKDAY[day.weekday()] * dice.gauss(1, 0.12)
        yield day, topic, round(usual * (PAST_WORK_LIFT if (today - day).days <= PAST_WORK_DAYS else 1))
