"""What a step's output says, read as it streams past. It is never held whole, and what is kept is redacted."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from prefect_pulse.errors import InputError
from prefect_pulse.ledger.runs import Measurement, StepResult
from prefect_pulse.metrics.exports.numbers import parse_number
from prefect_pulse.metrics.observation import Labels
from prefect_pulse.policy.concerns import CHAINED, CLUES, TRACEBACK, concern_in, gist, is_report, metric_in
from prefect_pulse.policy.runs import RunVerdict
from prefect_pulse.tasks.steps.error_lines import ErrorLines
from prefect_pulse.wording import one_line, printable

MOST_CONCERNS = 50
MOST_MEASUREMENTS = 1000
HEAD, TAIL = 2000, 6000
LINE = 16_384
"""Bytes of one line that are read. Also the margin kept around a cut, so that no secret is cut before it is hidden."""

_LABEL = re.compile(r"""\s(\w+)=(?:"([^"]*)"|(\S+))""")


class Evidence:
    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._size = 0
        self._head = self._tail = self._unfinished = b""
        self._scanned = 0
        self._error_ends_at = -1
        self._is_chained = False
        self._exception: re.Pattern[bytes] | None = None
        """Within a traceback, what its last line looks like."""
        self._concerns: dict[str, str] = {}
        self._errors = ErrorLines()
        self._measurements: dict[tuple[str, Labels], Measurement] = {}

    def feed(self, piece: bytes) -> None:
        self._size += len(piece)
        self._head += piece[: HEAD + LINE - len(self._head)]
        self._tail = (self._tail + piece)[-(HEAD + TAIL + LINE) :]
        lines, ended, rest = (self._unfinished + piece.replace(b"\r", b"\n")).rpartition(b"\n")
        self._unfinished = rest[:LINE]
        if ended:
            self._scan(lines + ended)

    def close(self) -> None:
        """Ends the last line."""
        self._scan(self._unfinished + b"\n")
        self._unfinished = b""

    def result(self, verdict: RunVerdict) -> StepResult:
        """The error lines of a failed step are its reason. Those of a step that exited 0 are concerns."""
        found = self._concerns if verdict.status == "failed" else self._concerns | self._errors.by_gist
        concerns = [self._clean(text) for text in list(found.values())[:MOST_CONCERNS]]
        return StepResult(
            RunVerdict(verdict.status, self._redact(verdict.reason)), self.excerpt, concerns, self.measurements
        )

    def result_of_exit(self, trouble: str | None) -> StepResult:
        """For a run whose outputs are not judged, so that how it ended is its verdict."""
        return self.result(self.explain(trouble) if trouble else RunVerdict("ok"))

    def explain(self, trouble: str) -> RunVerdict:
        return RunVerdict("failed", f"{trouble}: {self.cause}" if self.cause else trouble)

    @property
    def measurements(self) -> list[Measurement]:
        return [replace(found, metric=self._clean(found.metric)) for found in self._measurements.values()]

    @property
    def excerpt(self) -> str:
        tail = self._text(self._tail)
        if self._size == len(self._tail) and len(tail) <= HEAD + TAIL:
            return tail
        return f"{self._text(self._head)[:HEAD]}\n[… {self._size:,} bytes in all …]\n{tail[-TAIL:]}"

    @property
    def last_line(self) -> str:
        return one_line(self.excerpt.strip().rpartition("\n")[2], 300)

    @property
    def cause(self) -> str:
        """The line most likely to say why the step failed."""
        return self._clean(self._errors.last) or self.last_line

    def _text(self, raw: bytes) -> str:
        return self._redact(printable(raw.decode(errors="replace")))

    def _clean(self, line: str) -> str:
        return one_line(self._redact(line), 300)

    def _scan(self, lines: bytes) -> None:
        resume = self._skip_frames(lines, 0)
        for start, end in _lines_with_clues(lines):
            if start < resume:
                continue
            line = _line(lines, start, end)
            if line.rstrip().endswith(TRACEBACK):
                self._begin_traceback(line, self._scanned + start)
                resume = self._skip_frames(lines, end + 1)
            elif line.rstrip().endswith(CHAINED):
                self._is_chained = True
            elif is_report(line):
                self._report(line)
            elif self._errors.offer(line):
                self._error_ends_at = self._scanned + end
        self._scanned += len(lines)

    def _begin_traceback(self, line: str, at: int) -> None:
        follows_error = self._error_ends_at >= 0 and at - self._error_ends_at <= len(b"\r\n")
        self._errors.begin_traceback(continues=follows_error or self._is_chained)
        self._is_chained = False
        self._exception = _exception_line(len(line.partition(TRACEBACK)[0].removesuffix("Exception Group ").encode()))

    def _skip_frames(self, lines: bytes, start: int) -> int:
        """Where reading goes on. Frames quote source code, so nothing in them is a report."""
        if not self._exception:
            return start
        if not (found := self._exception.search(lines, start)):
            return len(lines)
        self._exception, end = None, lines.find(b"\n", found.start())
        line = _line(lines, found.start(), end)
        if is_report(line):  # the traceback was cut short
            self._errors.end_traceback(TRACEBACK)
            return found.start()
        self._errors.end_traceback(line.lstrip(" |"))
        return end

    def _report(self, line: str) -> None:
        if concern := concern_in(line):
            _keep(self._concerns, concern)
        elif measured := metric_in(line):
            self._measure(*measured)

    def _measure(self, metric: str, adds: bool, rest: str) -> None:
        pairs = ((name, quoted or bare) for name, quoted, bare in _LABEL.findall(rest))
        labels = tuple(sorted({self._clean(name): self._clean(value) for name, value in pairs}.items()))
        try:
            value = parse_number(_LABEL.sub("", rest))
        except InputError:
            _keep(self._concerns, f"A METRIC line for {metric} has no plain number, such as 1234.5: {rest}")
            return
        if (earlier := self._measurements.get((metric, labels))) and adds:
            value, adds = earlier.value + value, earlier.adds
        if math.isinf(value):
            _keep(self._concerns, f"The METRIC lines for {metric} add up to more than a number can hold.")
        elif earlier or len(self._measurements) < MOST_MEASUREMENTS:
            self._measurements[metric, labels] = Measurement(metric, value, labels, adds)
        else:
            _keep(self._concerns, f"Only the first {MOST_MEASUREMENTS:,} METRIC values of a run are recorded.")


def _keep(found: dict[str, str], text: str) -> None:
    if len(found) < MOST_CONCERNS:
        found.setdefault(gist(text), text)


def _exception_line(margin: int) -> re.Pattern[bytes]:
    """Frames are indented and the exception is not. A CI log puts a margin, such as the time, before every line."""
    return re.compile(rb"^(?:.{%d}(?=[\w.]*[A-Z.])[\w.]++(?:: |$)|(?!.{%d} )[^\s>])" % (margin, margin), re.MULTILINE)


def _line(lines: bytes, start: int, end: int) -> str:
    return printable(lines[start : min(end, start + LINE)].decode("utf-8-sig", errors="replace"))


def _lines_with_clues(lines: bytes) -> Iterator[tuple[int, int]]:
    lowered, spans = lines.lower(), set()
    for clue in CLUES:
        at = lowered.find(clue)
        while at >= 0:
            end = lowered.find(b"\n", at)
            spans.add((lowered.rfind(b"\n", 0, at) + 1, end))
            at = lowered.find(clue, end)
    return iter(sorted(spans))
