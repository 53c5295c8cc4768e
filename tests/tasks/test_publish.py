import shutil

import fsspec
import pytest

from prefect_pulse.errors import PulseError
from prefect_pulse.ledger import database, outbox
from prefect_pulse.ledger.tables import Run, StepRun
from prefect_pulse.tasks.after_run import follow
from prefect_pulse.tasks.publish import publish


def writing(*outputs, name="work"):
    return {"id": name, "run": "true", "outputs": list(outputs)}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_the_outputs_of_the_given_steps_are_copied_with_their_paths(make, tmp_path):
    files = {"out/issue.md": "new", "site/a/index.html": "page", "out/other.md": "other", "notes.md": "notes"}
    steps = [writing("out/issue.md", "site", "out/never-written"), writing("out/other.md", name="other")]
    workflow = make(steps, files=files | {".gitignore": "out/\nsite/"}, publish={"to": "../www"})

    assert publish(workflow, workflow.plan.steps[:1]) == ["out/issue.md", "site/a/index.html"]
    assert contents(tmp_path / "www") == {"out/issue.md": "new", "site/a/index.html": "page"}


def test_private_files_and_links_to_them_or_out_of_the_folder_are_not_published(make, tmp_path):
    files = {"out/page.md": "page", "out/.token": "a", "out/id.key": "b", "out/keys.env": "A=c", ".env": "B=d"}
    settings = {"publish": {"to": "../www"}, "private": ["*.key"], "env_file": "out/keys.env"}
    workflow = make([writing("out", "out/id.key")], files=files, **settings)
    (tmp_path / "elsewhere").write_text("e")
    (workflow.folder / "out/inward").symlink_to("../.env")
    (workflow.folder / "out/outward").symlink_to(tmp_path / "elsewhere")

    publish(workflow, workflow.plan.steps)

    assert contents(tmp_path / "www") == {"out/page.md": "page"}


def test_a_copy_that_is_cut_off_leaves_the_earlier_file_whole(make, tmp_path, monkeypatch):
    workflow = make([writing("issue.md")], files={"issue.md": "first"}, publish={"to": "../www"})
    publish(workflow, workflow.plan.steps)

    def fill_the_disk(_, copy):
        copy.write(b"sec")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(shutil, "copyfileobj", fill_the_disk)
    with pytest.raises(PulseError, match=r'"publish": cannot write issue\.md to .*www: No space left on device'):
        publish(workflow, workflow.plan.steps)
    assert contents(tmp_path / "www") == {"issue.md": "first"}


def test_a_destination_inside_an_output_is_not_copied_into_itself(make):
    workflow = make([writing("out")], files={"out/a.md": "a"}, publish={"to": "out/public"})

    assert publish(workflow, workflow.plan.steps) == publish(workflow, workflow.plan.steps) == ["out/a.md"]


def test_a_url_is_a_destination_too(make, tmp_path):
    workflow = make([writing("out")], files={"out/a.md": "a"}, publish={"to": f"memory://{tmp_path.name}"})

    publish(workflow, workflow.plan.steps)

    assert fsspec.filesystem("memory").cat(f"/{tmp_path.name}/out/*") == {f"/{tmp_path.name}/out/a.md": b"a"}


@pytest.mark.parametrize(
    ("to", "cause"),
    [
        (".", "is the workflow folder itself"),
        ("soul.md", "cannot write a.md"),
        ("taken", "a folder has that name"),
        ("nonesuch://me:hunter2222@store/x?sig=abcdefgh", "Protocol not known"),
    ],
)
def test_a_destination_that_cannot_be_used_is_explained_without_its_credentials(make, to, cause):
    workflow = make([writing("a.md")], files={"a.md": "a", "taken/a.md/b": "b"}, publish={"to": to})

    with pytest.raises(PulseError, match=cause) as caught:
        publish(workflow, workflow.plan.steps)
    assert "hunter2222" not in str(caught.value)
    assert "abcdefgh" not in str(caught.value)


def test_a_failing_publish_raises_one_alarm_until_something_is_published(make, tmp_path):
    def alarms_after(step):
        with database.writing() as session:
            session.add(run := Run(workflow_id="news", origin="owner", status="ok"))
            session.flush()
            session.add(StepRun(workflow_id="news", run_id=run.id, origin="owner", step=step, status="ok"))
        follow(workflow, run)
        return [it.id for it in outbox.alarms("news") if it.title.startswith("The outputs were not published.")]

    workflow = make([writing("a.md"), writing(name="tidy")], files={"a.md": "a"}, publish={"to": "../www"})
    (tmp_path / "www").write_text("in the way")

    [alarm] = alarms_after("work")
    assert alarms_after("tidy") == alarms_after("work") == [alarm]
    (tmp_path / "www").unlink()
    assert (alarms_after("work"), contents(tmp_path / "www")) == ([], {"a.md": "a"})
    (tmp_path / "blocked").touch()
    workflow = make([writing("a.md")], publish={"to": "../blocked"})
    assert alarms_after("work")
    workflow = make([writing("a.md")])
    assert alarms_after("work") == [], "an owner who stops publishing is rid of the alarm"
