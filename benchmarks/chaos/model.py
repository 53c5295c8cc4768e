"""A model that answers by what its brief shows, and remembers what Pulse told it was recorded."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from benchmarks.chaos.projects import DRAFT, RENAMED
from prefect_pulse import clock
from tests.scripted_model import call, finish

Json = dict[str, Any]


@dataclass
class Model:
    decisions: set[str] = field(default_factory=set)
    items: set[tuple[str, str]] = field(default_factory=set)
    notes: set[str] = field(default_factory=set)

    def think(self, messages: list[Json]) -> list[Json]:
        """It does the work in its first reply and finishes in the next, so it sees what was acknowledged."""
        brief = next(it["content"] for it in messages if it["role"] == "user")
        calls = {it["id"]: it["function"] for message in messages for it in message.get("tool_calls") or ()}
        for reply in (it for it in messages if it["role"] == "tool"):
            self._remember(calls[reply["tool_call_id"]]["arguments"], reply["content"])
        return (not calls and _work_on(brief)) or [finish()]

    def _remember(self, arguments: str, reply: str) -> None:
        self.decisions.update(re.findall(r"is asked in (d\d+)", reply))
        if item := re.match(r"Recorded (w\d+)", reply):
            self.items.add((item[1], re.findall(r"Letter \d+", arguments)[0]))
        if reply.startswith("Saved."):
            self.notes.update(re.findall(r"Wrote Letter \d+\.", arguments))


def _work_on(brief: str) -> list[Json]:
    if issues := re.findall(r"^# Issue (i\d+)", brief, re.MULTILINE):
        return [_repair(it) if "# Step collect" in brief else _hand_over(it) for it in issues]
    wanted = re.search(r"Please write (Letter \d+)", brief)
    return _write(wanted[1]) if wanted and f") {wanted[1]} " not in brief else []


def _write(letter: str) -> list[Json]:
    path, check_at = f"pulse/work/{letter.replace(' ', '-')}.md", str(clock.now().date() + timedelta(14))
    return [
        call("record_pulse_result", result="running", note_only=True, review_note=f"Wrote {letter}."),
        call("write_work", path=path, content=f"{letter}\n"),
        call("execute_step", step="send", why="You asked for it.", inputs={DRAFT: path}),
        call("record_pulse_goal_work", status="needs_user", title=letter, metric="goal", check_at=check_at),
    ]


def _repair(issue: str) -> Json:
    edits = [{"path": path, "old": f'"{old}"', "new": f'"{new}"'} for path, (old, new) in RENAMED.items()]
    return call("repair", issue=issue, summary="The feed renamed three fields.", edits=edits)


def _hand_over(issue: str) -> Json:
    return call("record_pulse_issue", issue=issue, disposition="user_decision", reason="Look at the machine.")
