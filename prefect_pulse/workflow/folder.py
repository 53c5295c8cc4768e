"""A workflow: a folder, and its three files as they stood when they were read."""

import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

from prefect_pulse import clock
from prefect_pulse.errors import InputError
from prefect_pulse.wording import one_line, suggest
from prefect_pulse.workflow.config import Config, McpServer, Schedule
from prefect_pulse.workflow.metric import CommandSource, UrlSource
from prefect_pulse.workflow.plan import Effects, Plan, Step
from prefect_pulse.workflow.reading import load, read_text
from prefect_pulse.workflow.soul import Rule, Soul, parse_soul

CONFIG, PLAN, SOUL = "workflow.json", "plan.json", "soul.md"
OWNER_FILES = (CONFIG, PLAN, SOUL)
WORK = "pulse/work"
BREAKDOWNS = f"{WORK}/breakdowns"
EDITED = f"{WORK}/edited"
"""Drafts as the owner edited them."""

SECRET_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)\}")

_LEAST_TO_MOST_CARE: tuple[Effects | None, ...] = ("none", "outward", None, "spend")


def digest(content: bytes | str) -> str:
    return sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def version_at(file: Path) -> str | None:
    return digest(file.read_bytes()) if file.is_file() else None


def secrets_named_by(source: McpServer | UrlSource) -> list[str]:
    return SECRET_REFERENCE.findall(" ".join([source.url or "", *source.headers.values()]))


@dataclass(frozen=True)
class Workflow:
    folder: Path
    config: Config
    plan: Plan
    soul: Soul

    @classmethod
    def load(cls, folder: Path) -> Self:
        folder = folder.resolve()
        soul = read_text(folder / SOUL) if (folder / SOUL).exists() else ""
        return cls(folder, load(Config, folder / CONFIG), load(Plan, folder / PLAN), parse_soul(soul))

    @property
    def id(self) -> str:
        return self.config.id

    @property
    def title(self) -> str:
        return self.config.label or self.id

    @property
    def zone(self) -> ZoneInfo:
        return self.config.pulse.schedule.zone

    def zone_of(self, schedule: Schedule) -> ZoneInfo:
        return ZoneInfo(schedule.timezone) if schedule.timezone else self.zone

    def today(self) -> date:
        return clock.now().astimezone(self.zone).date()

    def text(self, name: str) -> str:
        """One of the three files as it stands now."""
        return read_text(self.folder / name) if (self.folder / name).exists() else ""

    @cached_property
    def producers(self) -> dict[str, list[Step]]:
        """The steps that write each declared output."""
        producers: dict[str, list[Step]] = {}
        for step in self.plan.steps:
            for output in step.outputs:
                producers.setdefault(output, []).append(step)
        return producers

    def producers_of(self, need: str) -> list[Step]:
        """The steps that write a file, or a folder that holds it."""
        return [step for path in (need, *map(str, Path(need).parents)) for step in self.producers.get(path, [])]

    def writers_of(self, need: str) -> list[Step]:
        """Its producers and, for a folder, the steps that write a file in it."""
        inside = [steps for output, steps in self.producers.items() if Path(output).is_relative_to(need)]
        return self.producers_of(need) + [step for steps in inside for step in steps]

    def rule(self, text: str) -> Rule:
        for rule in self.soul.rules:
            if rule.text.casefold().rstrip(".") == text.casefold().strip().rstrip("."):
                return rule
        known = (rule.text for rule in self.soul.rules)
        raise InputError(f'{SOUL} has no rule "{one_line(text, 100)}". {suggest(text, known)}')

    def servers_of(self, step: Step) -> list[McpServer]:
        return [self.config.mcp_servers[name] for name in step.mcp_servers if name in self.config.mcp_servers]

    def effects_of(self, step: Step) -> Effects | None:
        """A prompt step can do whatever its MCP servers can."""
        declared = [
            step.effects,
            *(it for server in self.servers_of(step) for it in (server.effects, *server.tools.values())),
        ]
        return max(declared, key=_LEAST_TO_MOST_CARE.index)

    def secrets_of(self, step: Step) -> list[str]:
        return step.secrets + [
            name for server in self.servers_of(step) for name in server.secrets + secrets_named_by(server)
        ]

    def is_harmless(self, step: Step) -> bool:
        return self.effects_of(step) == "none" and not self.secrets_of(step)

    @property
    def secret_names(self) -> set[str]:
        names = {name for step in self.plan.steps for name in self.secrets_of(step)}
        for server in self.config.mcp_servers.values():
            names.update(server.secrets, secrets_named_by(server))
        for metric in self.config.metrics:
            if isinstance(metric.source, CommandSource):
                names.update(metric.source.secrets)
            elif isinstance(metric.source, UrlSource):
                names.update(secrets_named_by(metric.source))
        names.update(SECRET_REFERENCE.findall(" ".join(self.config.notify.to)))
        return names
