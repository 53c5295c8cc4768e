import pytest

from prefect_pulse.metrics.exports.reading import read_export
from prefect_pulse.workflow.metric import ExportOptions


@pytest.fixture
def path(tmp_path):
    return tmp_path / "export.csv"


@pytest.fixture
def read(path):
    def read(text, kind="flow", names=(), encoding="utf-8", **choices):
        path.write_bytes(text.encode(encoding))
        export = read_export(path, ExportOptions(**choices), kind, names)
        return {str(each.day): each.value for each in export.observations}

    return read
