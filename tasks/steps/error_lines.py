"""The errors in a step's output. A logged line, its traceback and the exceptions chained to it are one error."""

from prefect_pulse.policy.concerns import gist, is_error

MOST = 50
_MOST_SHAPES = 10_000
_DIGITS = b"0123456789abcdef"


class ErrorLines:
    def __init__(self) -> None:
        self.last = ""
        self._earlier: dict[str, str] = {}
        self._logged = ""
        self._is_open = False
        """Whether `last` may yet turn out to be only the start of an error."""
        self._shapes: set[int] = set()

    @property
    def by_gist(self) -> dict[str, str]:
        self._close()
        return self._earlier

    def offer(self, line: str) -> bool:
        """Takes the line if it is an error. One that differs from an earlier one only in its figures costs little."""
        shape = hash(line.encode().translate(None, _DIGITS))
        is_new = shape not in self._shapes
        if is_new and not is_error(line):
            return False
        self._close()
        self.last, self._logged, self._is_open = line, line, is_new
        if len(self._shapes) < _MOST_SHAPES:
            self._shapes.add(shape)
        return True

    def begin_traceback(self, continues: bool) -> None:
        if not continues:
            self._close()
            self._logged = ""

    def end_traceback(self, exception: str) -> None:
        self.last, self._is_open = f"{exception} ({self._logged})" if self._logged else exception, True

    def _close(self) -> None:
        if self._is_open and len(self._earlier) < MOST:
            self._earlier.setdefault(gist(self.last), self.last)
        self._is_open = False
