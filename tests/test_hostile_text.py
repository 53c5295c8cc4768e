"""Text that sends a careless pattern back over itself. At these sizes, such a pattern would seem to hang."""

import pytest

from prefect_pulse.metrics.exports.reading import read_export
from prefect_pulse.policy.concerns import TRACEBACK, gist
from prefect_pulse.workflow.metric import ExportOptions
from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.suggestions import suggest_for
from tests.tasks.test_evidence import read

pytestmark = pytest.mark.slow


def test_a_long_word_after_a_traceback_is_taken_for_its_exception():
    log = f"{TRACEBACK}\n{'A' * 1_000_000}!\n"

    assert read(log.encode()).concerns == ["A" * 299 + "…"]


def test_metric_lines_that_are_mostly_space_are_one_concern():
    [concern] = read(f"METRIC: sent += 1{' ' * 16_000}x\n".encode() * 300).concerns

    assert concern.startswith("A METRIC line for sent has no plain number")


def test_a_row_of_question_marks_has_no_gist():
    assert gist("?" * 1_000_000) == ""


def test_a_command_that_repeats_itself_for_a_megabyte_is_scanned(tmp_path):
    step = Step(id="work", run="cd a;" * 100_000 + "curl " * 100_000)

    assert suggest_for(step, tmp_path).effects == "none"


def test_a_long_ruled_line_above_a_table_is_passed_over(tmp_path):
    (tmp_path / "export.csv").write_text("-" * 5000 + "\nDate,N\n2024-03-13,5\n")

    assert read_export(tmp_path / "export.csv", ExportOptions(), "flow").rows == 1
