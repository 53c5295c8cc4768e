import subprocess
import sys
from pathlib import Path

import pytest

from prefect_pulse import blocks
from prefect_pulse.errors import InputError
from prefect_pulse.tasks.publish import publish

SECRET_FIELDS = {"pulse-model": ["api_key"], "pulse-notifier": ["urls"], "pulse-destination": ["storage_options.*"]}


def test_the_blocks_are_registered_with_their_secrets_marked(prefect):
    blocks.register()
    blocks.register()

    schemas = [it for it in prefect.read_block_schemas() if it.block_type.slug in SECRET_FIELDS]
    assert {it.block_type.slug: it.fields["secret_fields"] for it in schemas} == SECRET_FIELDS


@pytest.mark.slow
def test_prefects_own_command_registers_them(prefect):
    command = [Path(sys.executable).with_name("prefect"), "block", "register", "-m", "prefect_pulse.blocks"]

    assert "Successfully registered 3 blocks" in subprocess.check_output(command, text=True)


def test_prefect_loads_them_as_a_collection_and_nothing_else_of_pulse():
    script = (
        "import sys; from prefect.plugins import load_prefect_collections as load; load();"
        "print(*sorted(name for name in sys.modules if name.startswith('prefect_pulse.')))"
    )

    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert loaded == [f"prefect_pulse.blocks{name}" for name in ("", ".destination", ".model", ".notifier")]


def test_a_destination_block_gives_its_url_and_its_options(make, prefect, tmp_path):
    options = {"path": str(tmp_path / "www"), "target_protocol": "file"}
    blocks.PulseDestination(url="dir://site", storage_options=options).save("www", overwrite=True)
    steps = [{"id": "work", "run": "true", "outputs": ["a.md"]}]
    workflow = make(steps, files={"a.md": "page"}, publish={"to": "pulse-destination/www"})

    publish(workflow, workflow.plan.steps)

    assert (tmp_path / "www/site/a.md").read_text() == "page"
    with pytest.raises(InputError, match="There is no block pulse-destination/absent"):
        publish(make(steps, publish={"to": "pulse-destination/absent"}), workflow.plan.steps)
