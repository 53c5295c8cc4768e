"""The size of Goal Work's first request, with its tool schemas and brief. A scripted model receives it.

uv run python -m benchmarks.request_size
"""

import os
from pathlib import Path

from benchmarks.history import add_history
from benchmarks.timing import clean_home, command
from prefect_pulse.app.demo import sample
from tests.scripted_model import ScriptedModel


def main() -> None:
    prompts = sum(len(path.read_text()) for path in Path(__file__).parents[1].glob("flows/**/*.md"))
    with clean_home() as folder, ScriptedModel() as model:
        os.environ.update(PULSE_MODEL="openai-chat:scripted", OPENAI_BASE_URL=model.url, OPENAI_API_KEY=model.key)
        command("pulse", "demo", folder / "new")()
        old = sample.set_up(folder / "old")
        add_history(old, days=3653)
        command("pulse", "now", old.id)()
    print("| | characters |\n|---|--:|")
    for name, size in zip(("the demo", "ten years of history"), map(len, model.requests), strict=True):
        print(f"| {name} | {size:,} |")
    print(f"| the prompts alone | {prompts:,} |")


if __name__ == "__main__":
    main()
