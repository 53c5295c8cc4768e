"""A command's output, with what the sandbox has to say put between its lines."""

import re
from collections import deque
from collections.abc import Callable

from prefect_pulse.wording import one_line, printable

MOST_NOTES = 20
_DISK_FULL = b"No space left on device"
# What a client says when it tries without the proxy, or when there is none.
_NO_NETWORK = re.compile(rb"Name or service not known|Could not resolve host|ENOTFOUND|Network is unreachable")


class Transcript:
    def __init__(self, feed: Callable[[bytes], None]) -> None:
        self._feed = feed
        self._told: set[str] = set()
        self._waiting: deque[str] = deque()
        self.tail = b""
        self.ran_out_of_space = False

    def tell(self, note: str) -> None:
        """From any thread. Each note is given once."""
        if note not in self._told and len(self._told) < MOST_NOTES:
            self._told.add(note)
            self._waiting.append(one_line(printable(note), 400))

    def add(self, output: bytes) -> None:
        """Notes go first, so that the error which a blocked connection causes is still the last line."""
        if _NO_NETWORK.search(output):
            self.tell("The sandbox blocks every connection to a host that is not in the step's `hosts`.")
        self.ran_out_of_space |= _DISK_FULL in self.tail + output
        if self._waiting:
            end_of_line = output.find(b"\n") + 1 if self._is_mid_line() else 0
            self._give(output[:end_of_line])
            output = output[end_of_line:]
            self._give_notes()
        self._give(output)

    def end(self) -> None:
        if self._waiting and self._is_mid_line():
            self._give(b"\n")
        self._give_notes()

    def _is_mid_line(self) -> bool:
        return self.tail[-1:] not in (b"", b"\n")

    def _give(self, output: bytes) -> None:
        self._feed(output)
        self.tail = (self.tail + output)[-500:]

    def _give_notes(self) -> None:
        while self._waiting and not self._is_mid_line():
            self._feed(f"{self._waiting.popleft()}\n".encode())
