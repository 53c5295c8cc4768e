"""What a repair costs by itself: its proof, and each run of its step while it is in force, against a plain run.

uv run python -m benchmarks.repair_cost
"""

from pathlib import Path

from benchmarks import shop
from benchmarks.ages import Work
from benchmarks.timing import clean_home, report, side_by_side
from prefect_pulse.ledger import issues
from prefect_pulse.ledger.tables import Run
from prefect_pulse.policy.patches import Patch
from prefect_pulse.tasks.repair.bench import bench_for
from prefect_pulse.tasks.repair.proving import Claim, prove
from prefect_pulse.tasks.secrets import Secrets
from prefect_pulse.tasks.steps.setting import Setting
from prefect_pulse.tasks.steps.step import perform
from prefect_pulse.workflow.folder import Workflow

ROUNDS = 5
PLAIN = "the step, run plainly"


def main() -> None:
    with clean_home() as folder:
        for more in (0, 2000):
            sound, broken = (crowded(folder / f"{name}{more}", more) for name in ("sound", "broken"))
            print(f"A folder of {sum(it.is_file() for it in broken.folder.rglob('*')):,} files:\n")
            report(side_by_side(contenders(sound, broken), ROUNDS), PLAIN)


def crowded(folder: Path, more: int) -> Workflow:
    """With this many more files of 4 KB, a hundred to a folder: code, settings and notes."""
    workflow = shop.lay_out(folder)
    (folder / ".gitignore").write_text("*.pyc\nbuild/\n")
    for number in range(more):
        file = folder / "lib" / f"part{number // 100}" / f"file{number}{('.py', '.json', '.md')[number % 3]}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"total_{line} = price_of(item) * {number}  # a line\n" for line in range(100)))
    return workflow


def contenders(sound: Workflow, broken: Workflow) -> dict[str, Work]:
    issue, edit = shop.break_down(broken)
    patch, step = Patch.on(broken.folder, [edit]), broken.plan.step("collect")

    def run(workflow: Workflow, patch: Patch | None) -> None:
        setting = Setting(
            workflow, Run(workflow_id=workflow.id, origin="owner"), workflow.folder, Secrets(workflow), {}
        )
        if (verdict := perform(step, setting, patch).verdict).status != "ok":
            raise RuntimeError(f"The step {verdict.reason}.")

    def proof() -> None:
        with bench_for(broken, step, Secrets(broken)) as bench:
            trial = prove(Claim(issues.fault_of(issue), patch, None, is_flaky=False, may_be_untested=False), bench)
        if trial.proof != "replay":
            raise RuntimeError(" ".join(trial.seen))

    return {PLAIN: lambda: run(sound, None), "under a repair": lambda: run(broken, patch), "a proof by replay": proof}


if __name__ == "__main__":
    main()
