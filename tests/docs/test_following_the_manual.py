"""Runs the shell commands of the README, the quickstart, the how-tos and the examples, as they are written."""

import re
from email import message_from_bytes, policy

import pytest

from tests.docs.pages import ROOT
from tests.docs.reader import Reader
from tests.postgres import free_port

pytestmark = pytest.mark.slow


@pytest.fixture
def reader(tmp_path):
    yield (reader := Reader(tmp_path))
    reader.leave()


def outbox(folder):
    return [message_from_bytes(path.read_bytes(), policy=policy.default) for path in folder.glob("outbox/*.eml")]


def test_the_readme_and_the_examples_work_with_no_key_and_send_nothing(reader):
    # The README's pytest is cut down to one file, or it would be the suite running itself.
    reader.variables["PYTEST_ADDOPTS"] = f"-n 0 -p no:cacheprovider {ROOT}/tests/policy/test_gate.py"
    said = reader.follow("README.md")
    assert 'Rewired step "draft"' in said
    assert " passed" in said

    said = reader.follow("examples/newsletter/README.md")
    assert re.findall(r"Run r\d+: (\w+)", said) == ["ok", "quiet"]
    [issue] = outbox(reader.home / "reading-list")
    assert "Exit 0 &amp; other half-truths" in issue.get_content()
    assert (reader.home / "reading-list/site/out/issue.html").exists()

    said = reader.follow("examples/outreach/README.md")
    assert "Concern from write: No prospect is left in the segment library." in said
    addressed = sorted(letter["To"] for letter in outbox(reader.home / "outreach"))
    assert addressed == ["east-makers@example.org", "north-library@example.org", "west-makers@example.org"]


def test_the_quickstart_and_the_how_tos_lead_from_a_cron_job_to_a_service(reader, model):
    said = reader.follow("docs/quickstart.md")
    assert "It failed, so nothing was sent." in said
    assert "pulse answer d2 approve  (Run them now)" in said
    assert (reader.home / "pulse/pulse-demo/sent.mbox").read_text().count("\nSubject: ") == 2
    reader.press_ctrl_c()

    assert re.findall(r"Run r\d+: (\w+)", reader.follow("docs/cron-job.md")) == ["ok", "ok"]
    assert re.search(r"\b44\b", reader.follow("docs/metrics.md"))

    reader.addresses["http://localhost:11434/v1"] = model.url
    reader.follow("docs/model.md")
    assert "100 clicks a day" in model.brief

    said = reader.follow("docs/serve.md")
    assert "pulse serve is running." in said
    reader.addresses["http://127.0.0.1:4280"] = re.search(r"The page is at (\S+)\. ", said)[1]
    assert '"next_pulse_at"' in reader.follow("docs/api.md")
    assert "/login" in reader.follow("docs/access.md")
    assert '"request":"we launched today"' in reader.follow("docs/prefect.md")


def test_a_prefect_project_is_adopted_and_then_scaled_out(reader, cluster):
    port = free_port()
    reader.variables |= {"PREFECT_SERVER_API_PORT": str(port), "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
    reader.variables["PREFECT_SERVER_UI_ENABLED"] = "false"  # It would unpack itself into the installed package.
    reader.addresses["http://127.0.0.1:4200"] = f"http://127.0.0.1:{port}"
    said = reader.follow("docs/deployments.md")
    assert "A run is expected every 24h." in said
    assert re.search(r"Concern from sales-nightly: .*Order 1004 has no amount", said)
    assert "2026-09-01,42.50" in (reader.home / "sales/totals.csv").read_text()
    assert f'"source": "{reader.home}/sales"' in (reader.home / "sales-pulse/plan.json").read_text()

    reader.addresses["postgresql://pulse:PASSWORD@db.example.org/pulse"] = cluster.create()
    said = reader.follow("docs/scale-out.md")
    assert "Moved 1 workflow" in said
    assert "sales-pulse: in the pool pulse." in said
