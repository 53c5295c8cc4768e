"""What a command and its scripts suggest about a step, for `pulse init`. These are hints for the owner to confirm."""

import re
from dataclasses import dataclass
from pathlib import Path

from prefect_pulse.workflow.plan import Effects, Step
from prefect_pulse.workflow.scripts import code_files, source_of

_READ_IN_CODE = re.compile(
    r"""(?:environ(?:\.get)?|getenv|ENV(?:\.fetch)?|process\.env)[\[(]\s*["'](\w+)["'](?!\] ?=[^=])"""
    r"|process\.env\.(\w+)"
)
_READ_IN_SHELL = re.compile(r"\$\{?([A-Z][A-Z0-9_]+)")
# NAME="${NAME:-default}" and ?KEY=$KEY still read the variable from outside.
_SET_IN_SHELL = re.compile(r"""(?<![^\s;(])(?:(\w+)=(?!"?\$\{?\1\b)|(?:for|read(?: -r)?) (\w+))""")
_ALWAYS_THERE = re.compile(r"HOME|PATH|PWD|USER|SHELL|LANG|TMPDIR|TZ|RANDOM|BASH_\w+|PULSE_\w+")
_HOST = re.compile(r"\bhttps?://(?:[^\s/@\"']+@)?([a-z0-9][a-z0-9.-]*[a-z0-9](?::\d+)?)", re.IGNORECASE)
_REACHES_OUT = re.compile(
    r"smtplib|sendmail|\bmail -s|\.(?:post|put|patch|delete|publish|upload\w*|send\w*|to_sql|commit)\("
    r"|-X ?(?:POST|PUT|DELETE)|curl .{0,500}(?:--data|-d |-F )|method=[\"'](?:POST|PUT)|\b(?:INSERT INTO|DELETE FROM)\b"
    r"|git push|\b(?:scp|rsync|ssh) |aws s3|webhook",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Suggestions:
    effects: Effects
    because: str
    secrets: list[str]
    hosts: list[str]


def suggest_for(step: Step, folder: Path) -> Suggestions:
    sources = {name: source_of(folder / name) for name in code_files(step, folder)}
    shell = "\n".join([step.run or "", *(text for name, text in sources.items() if name.endswith(".sh"))])
    text = "\n".join([shell, *sources.values()])
    names = {"".join(groups) for groups in _READ_IN_CODE.findall(text)}
    names |= set(_READ_IN_SHELL.findall(shell)) - {"".join(groups) for groups in _SET_IN_SHELL.findall(shell)}
    sign = _REACHES_OUT.search(text)
    return Suggestions(
        effects="outward" if sign else "none",
        because=f'its code has "{sign[0].strip()[:30]}"' if sign else "nothing in its code looks like sending",
        secrets=sorted(name for name in names if not _ALWAYS_THERE.fullmatch(name)),
        hosts=sorted({host.lower() for host in _HOST.findall(text)}),
    )
