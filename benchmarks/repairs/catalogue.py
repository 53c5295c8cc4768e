"""Every case, by the name of its module."""

from importlib import import_module
from pathlib import Path

from benchmarks.repairs.case import Case

CASES: dict[str, Case] = {
    path.stem: import_module(f"benchmarks.repairs.cases.{path.stem}").CASE
    for path in sorted(Path(__file__).with_name("cases").glob("*.py"))
}
