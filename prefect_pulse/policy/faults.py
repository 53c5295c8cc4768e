"""A logged fault: what tells it from any other failure, and whose it is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from prefect_pulse.policy.concerns import TRACEBACK, gist
from prefect_pulse.policy.runs import GOOD, RunVerdict

MOST_WORDS = 15
"""Of an error. A long one was cut when it was logged, and tends to end in the data that it was about."""

_CAUSE = re.compile(r"(?:with code \d+|by signal \d+|in Prefect|limit of [\d.,]+ \w+): (.+)")
_UP_TO_LEVEL = re.compile(r"^.{0,80}?\b(?:ERROR|CRITICAL|FATAL)\b(?::[\w.]+:)?")
_FRAME = re.compile(r'File "(?P<file>[^"\n]+)", line \d+, in (?P<function>\S+)\n(?P<code>(?!.*File ").*)?')
_EXCEPTION = re.compile(r"^(?:\S+ )?(?:[\w.]+\.)?([A-Z]\w*(?:: .*)?)$", re.MULTILINE)
_LIBRARY = re.compile(r"[/\\](?:site|dist)-packages[/\\]|/lib/python3|^<frozen")
_IN_A_LIBRARY = r'  File "[^"\n]{0,300}/lib/python3[^\n]{0,300}\n(?:    [^\n]*\n){0,3}'
_LIBRARY_FRAMES = re.compile(rf"(?:{_IN_A_LIBRARY})+(?P<last>{_IN_A_LIBRARY})")
_INDENTED = re.compile(r"(?:\n  .*)+")
_CARETS = re.compile(r"^ +[~^]+\n", re.MULTILINE)
_PLATFORM = re.compile(r"/prefect(?:_pulse)?/")
_BUG = re.compile(r"(?:Key|Index|Attribute|Type|Value|Name|Import|ModuleNotFound|Syntax|ZeroDivision)Error")
_UNSET_SECRET = re.compile(r"could not run: the secret \w+ is not set")


class Frame(NamedTuple):
    file: str
    function: str
    code: str


class Crash(NamedTuple):
    """The last traceback of a log."""

    exception: str
    frames: Sequence[Frame]

    @property
    def own_frames(self) -> list[Frame]:
        return [frame for frame in self.frames if not _LIBRARY.search(frame.file)]

    @property
    def place(self) -> tuple[str, ...] | None:
        """The same place raises the same kind of error about other values. A missing key is the fault itself."""
        if not (self.own_frames and self.own_frames[-1].code):
            return None
        kind, (file, function, code) = self.exception.partition(":")[0], self.own_frames[-1]
        return gist(self.exception) if kind == "KeyError" else kind, PurePosixPath(file).name, function, code


def crash_in(log: str) -> Crash | None:
    found, last = log.rpartition(TRACEBACK)[1:]
    frames = list(_FRAME.finditer(last))
    exception = _EXCEPTION.search(last, frames[-1].start("function")) if found and frames else None
    if exception is None:
        return None
    return Crash(exception[1].strip(), [Frame(it["file"], it["function"], (it["code"] or "").strip()) for it in frames])


def abridged(log: str) -> str:
    """Without the frames deep in a library, the carets, or the frames of a crash that is logged again later.

    Prefect logs one for each retry of a task, and then for its flow.
    """
    log = _LIBRARY_FRAMES.sub(lambda frames: f"  …\n{frames['last']}", _CARETS.sub("", f"{log.rstrip()}\n"))
    start, *parts = dict.fromkeys(log.split(TRACEBACK))
    crashes = [crash and (crash.exception, crash.place) for crash in (crash_in(TRACEBACK + part) for part in parts)]
    for at, crash in enumerate(crashes):
        if crash and crash in crashes[at + 1 :]:
            parts[at] = _INDENTED.sub("\n  [as below]", parts[at], count=1)
    return TRACEBACK.join([start, *parts])


@dataclass(frozen=True)
class Fault:
    verdict: RunVerdict
    log: str
    concern: str | None = None
    """Set where the step exited 0, and only said that something was wrong."""

    @property
    def said(self) -> str:
        return self.concern or self.verdict.reason

    @property
    def crash(self) -> Crash | None:
        """Not one that the step logged and got over, before it failed for another reason."""
        crash = crash_in(self.log)
        return crash if crash and gist(crash.exception)[:80] in gist(self.said) else None

    @property
    def error(self) -> str | None:
        """The logged words. None for a step that only left its output missing or empty."""
        if self.crash:
            return self.crash.exception
        cause = _CAUSE.search(self.verdict.reason)
        line = self.concern or (cause[1] if cause else None)
        return line and (_UP_TO_LEVEL.sub("", line).strip(" :-]|") or line)

    @property
    def lacks_a_secret(self) -> bool:
        return bool(_UNSET_SECRET.match(self.verdict.reason))

    @property
    def is_a_bug(self) -> bool:
        """Whether it is of a kind that no outage causes."""
        return bool(self.crash and _BUG.match(self.crash.exception))

    @property
    def is_the_platforms(self) -> bool:
        """Whether anything shows that Pulse or Prefect failed, and not the step."""
        if self.verdict.status == "lost" or "ended as Crashed in Prefect" in self.verdict.reason:
            return True
        crash = self.crash
        return bool(crash and not crash.own_frames and _PLATFORM.search(crash.frames[-1].file))

    def has_the_place_of(self, log: str) -> bool:
        own, other = self.crash, crash_in(log)
        return bool(own and other and own.place and own.place == other.place)

    def shows_in(self, verdict: RunVerdict, log: str) -> bool:
        """Whether a trial met this very fault. Its figures and dates may differ."""
        if self.concern is None and verdict.status in GOOD:
            return False
        if not (words := " ".join(gist(self.error or "").split()[:MOST_WORDS])):
            return gist(verdict.reason) == gist(self.verdict.reason)
        # A traceback quotes the line that raises or prints an error, even one that did not happen.
        lines = [verdict.reason, *(line for line in log.splitlines() if not line.startswith("    "))]
        return self.has_the_place_of(log) or any(f" {words} " in f" {gist(line, 2000)} " for line in lines)
