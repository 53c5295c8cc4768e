"""What a step's output says, read as it streams past. It is never held whole, and what is kept is redacted."""

import re
from collections.abc import Callable, Iterator

from prefect_pulse.errors import InputError
from prefect_pulse.ledger.runs import Measurement, StepResult
from prefect_pulse.metrics.exports.numbers import parse_number
from prefect_pulse.metrics.observation import Labels
from prefect_pulse.policy.concerns import CLUES, TRACEBACK, concern_in, gist, is_error, metric_in
from prefect_pulse.policy.runs import Verdict
from prefect_pulse.wording import one_line, printable

MOST_CONCERNS = 50
MOST_MEASUREMENTS = 1000
HEAD, TAIL = 2000, 6000
LINE = 16_384
"""Bytes of one line that are read. Also the margin kept around a cut, so that no secret is cut before it is hidden."""

_LABEL = re.compile(r"""\s+(\w+)=(?:"([^"]*)"|(\S+))""")
_AFTER_FRAMES = re.compile(rb"^\S", re.MULTILINE)


class Evidence:
    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._size = 0
        self._head = self._tail = self._unfinished = b""
        self._in_traceback = False
        self._concerns: dict[str, str] = {}
        self._errors: dict[str, str] = {}
        self._last_error = ""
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

    def result(self, verdict: Verdict) -> StepResult:
        """The error lines of a failed step are its reason. Those of a step that exited 0 are concerns."""
        found = self._concerns if verdict.status == "failed" else self._concerns | self._errors
        concerns = [self._clean(text) for text in list(found.values())[:MOST_CONCERNS]]
        return StepResult(
            Verdict(verdict.status, self._redact(verdict.reason)), self.excerpt, concerns, self.measurements
        )

    def explain(self, trouble: str) -> Verdict:
        return Verdict("failed", f"{trouble}: {self.cause}" if self.cause else trouble)

    @property
    def measurements(self) -> list[Measurement]:
        return list(self._measurements.values())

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
        return self._clean(self._last_error) or self.last_line

    def _text(self, raw: bytes) -> str:
        return self._redact(printable(raw.decode(errors="replace")))

    def _clean(self, line: str) -> str:
        return one_line(self._redact(line), 300)

    def _scan(self, lines: bytes) -> None:
        if self._in_traceback:
            self._find_exception(lines, 0)
        for start, end in _lines_with_clues(lines):
            line = _line(lines, start, end)
            if line.rstrip().endswith(TRACEBACK):
                self._find_exception(lines, end + 1)
            elif concern := concern_in(line):
                _keep(self._concerns, concern)
            elif measured := metric_in(line):
                self._measure(*measured)
            elif is_error(line):
                self._error(line)

    def _find_exception(self, lines: bytes, start: int) -> None:
        """A traceback's frames are indented. The first line that is not is the exception."""
        found = _AFTER_FRAMES.search(lines, start)
        self._in_traceback = found is None
        if found:
            self._error(_line(lines, found.start(), lines.find(b"\n", found.start())))

    def _error(self, line: str) -> None:
        self._last_error = line
        _keep(self._errors, line)

    def _measure(self, metric: str, adds: bool, rest: str) -> None:
        pairs = ((name, quoted or bare) for name, quoted, bare in _LABEL.findall(rest))
        labels = tuple(sorted({name: self._clean(value) for name, value in pairs}.items()))
        try:
            value = parse_number(_LABEL.sub("", rest))
        except InputError:
            _keep(self._concerns, f"A METRIC line for {metric} has no plain number, such as 1234.5: {rest}")
            return
        if (earlier := self._measurements.get((metric, labels))) and adds:
            value, adds = earlier.value + value, earlier.adds
        if earlier or len(self._measurements) < MOST_MEASUREMENTS:
            self._measurements[metric, labels] = Measurement(metric, value, labels, adds)
        else:
            _keep(self._concerns, f"Only the first {MOST_MEASUREMENTS:,} METRIC values of a run are recorded.")


def _keep(found: dict[str, str], text: str) -> None:
    if len(found) < MOST_CONCERNS:
        found.setdefault(gist(text), text)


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
