"""A command's output, with what the sandbox has to say put between its lines."""

from collections import deque
from collections.abc import Callable

from prefect_pulse.wording import one_line, printable

MOST_NOTES = 20
_DISK_FULL = b"No space left on device"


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
        if not self.tail or self.tail.endswith(b"\n"):
            self._give_notes()
        self._feed(output)
        self.ran_out_of_space |= _DISK_FULL in self.tail + output
        self.tail = (self.tail + output)[-500:]

    def end(self) -> None:
        if self._waiting and self.tail and not self.tail.endswith(b"\n"):
            self._feed(b"\n")
        self._give_notes()

    def _give_notes(self) -> None:
        while self._waiting:
            self._feed(f"{self._waiting.popleft()}\n".encode())
