"""Which files a repair may touch: a step's code, and never what judges it."""

import re
from pathlib import PurePosixPath

from prefect_pulse.errors import Refused
from prefect_pulse.workflow.codebase import Codebase
from prefect_pulse.workflow.folder import OWNER_FILES, Workflow
from prefect_pulse.workflow.plan import Step
from prefect_pulse.workflow.scripts import checks_of, code_files, entry_files, is_code, own_code

MAX_BYTES = 1_000_000

_TEST = re.compile(r"(?:^|/)(?:tests?/|test_[^/]*$|[^/]*[_.](?:test|spec)\.\w+$|(?:conftest|tests?)\.py$)")
_BESIDE_CODE = {".sql", ".j2", ".jinja"}


def is_test(name: str) -> bool:
    return bool(_TEST.search(name))


def check_patchable(name: str, step: Step, workflow: Workflow) -> None:
    code = Codebase(workflow, step)
    target = code.privacy.readable(name)
    if str(target.relative_to(code.root)) != name or target.is_dir() or name.startswith("pulse/"):
        raise Refused(f"{name} is not a file of the step's code, or is reached through a link.")
    if target.is_file() and target.stat().st_size > MAX_BYTES:
        raise Refused(f"{name} is over 1 MB, too large to patch.")
    own = [] if code.is_source else own_code(step, code.root)
    if name in own:
        return
    judges = {it for other in workflow.plan.steps for it in entry_files(checks_of(other), workflow.folder)}
    if is_test(name) or (not code.is_source and name in judges):
        raise Refused(f"{name} is a check or a test, and a repair leaves those as they are.")
    if name in OWNER_FILES or not (is_code(name) or PurePosixPath(name).suffix in _BESIDE_CODE):
        raise Refused(f"{name} is not code. Mend the code that reads it, or ask the owner.")


def users_of(names: list[str], step: Step, workflow: Workflow) -> list[Step]:
    """The steps that would run these files of the step's code, were they written."""
    root = Codebase(workflow, step).root

    def uses(other: Step) -> bool:
        is_same_code = Codebase(workflow, other).root == root
        return is_same_code and bool(other.deployment or set(names) & set(code_files(other, root)))

    return [other for other in workflow.plan.steps if other == step or uses(other)]
