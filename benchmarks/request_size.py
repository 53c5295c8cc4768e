"""The size of Goal Work's first request, with its tool schemas and brief. A scripted model receives it.

uv run python -m benchmarks.request_size
"""

from pathlib import Path

from benchmarks.ages import every_age
from benchmarks.commands import seated_model
from benchmarks.timing import clean_home, command, shared_server


def main() -> None:
    prompts = sum(len(path.read_text()) for path in Path(__file__).parents[1].glob("flows/**/*.md"))
    with clean_home() as folder, shared_server(), seated_model() as model:
        command("pulse", "demo", folder / "new")()
        sizes = {"the demo": len(model.requests[0])}
        for age in every_age(folder):
            with age.current() as workflow:
                command("pulse", "now", workflow.id, "--module", "goal-work")()
            sizes[age.name] = len(model.requests[-1])
    print("| | characters |\n|---|--:|")
    for name, size in sizes.items():
        print(f"| {name} | {size:,} |")
    print(f"| the prompts alone | {prompts:,} |")


if __name__ == "__main__":
    main()
