"""A backup can be older than a keep or an undo. What Pulse says of a repair is then what the files hold."""

import shutil
from dataclasses import replace

import pytest

from prefect_pulse.ledger import repairs
from prefect_pulse.tasks import backup
from prefect_pulse.workflow.config import Backup
from tests.flows.broken import PRICING, RIGHT, mend

pytestmark = pytest.mark.slow


@pytest.fixture
def repaired(broken, pulse, model):
    workflow = broken(backup={"enabled": False})
    model.will(mend())
    pulse("now", "news", "--module", "technical")
    return workflow


def backed_up(workflow):
    return backup.back_up(replace(workflow, config=workflow.config.model_copy(update={"backup": Backup()})))


def restore(workflow, archive, pulse):
    shutil.rmtree(workflow.folder)
    return " ".join(pulse("restore", archive, workflow.folder).out.split())


def test_one_that_was_kept_after_the_backup_is_dropped_and_can_be_kept_again(repaired, pulse):
    archive = backed_up(repaired)
    pulse("keep", "f1")

    said = restore(repaired, archive, pulse)

    assert 'The files lack 1 change made since, most lately: - Repaired step "collect"' in said
    assert (repairs.get("f1").state, (repaired.folder / "pricing.py").read_text()) == ("dropped", PRICING)
    assert [it["id"] for it in pulse("status", "news", "--json").json["issues"]["open"]] == ["i1"]
    assert (pulse("keep", "f1").code, pulse("run", "news").code) == (0, 0)


def test_one_that_was_undone_after_the_backup_is_written_and_can_be_undone_again(repaired, pulse):
    pulse("keep", "f1")
    archive = backed_up(repaired)
    pulse("undo", "f1")

    said = restore(repaired, archive, pulse)

    assert ("- Undid" in said, repairs.get("f1").state) == (True, "written")
    assert RIGHT in (repaired.folder / "pricing.py").read_text()
    assert (pulse("undo", "f1").code, (repaired.folder / "pricing.py").read_text()) == (0, PRICING)


def test_one_that_the_backup_holds_is_left_as_it_is(repaired, pulse):
    pulse("keep", "f1")

    said = restore(repaired, backed_up(repaired), pulse)

    assert ("lack" in said, repairs.get("f1").state) == (False, "written")
