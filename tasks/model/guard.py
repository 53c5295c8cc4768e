"""What a tool may say back, to a model or to an owner's assistant: counted, redacted and bounded."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import ValidationError
from pydantic_core import to_json

from prefect_pulse.wording import clip, encodable

MAX_REPLY, MAX_REFUSAL = 30_000, 2000


@dataclass(frozen=True)
class Guard:
    redact: Callable[[str], str]
    called: Callable[[str, bool], None] = lambda tool, refused: None

    def reply(self, tool: str, value: object) -> str:
        self.called(tool, False)
        text = value if isinstance(value, str) else to_json(value, exclude_none=True, bytes_mode="base64").decode()
        return self.shown(text)

    def refusal(self, tool: str, error: Exception) -> str:
        self.called(tool, True)
        problems = error.errors() if isinstance(error, ValidationError) else []
        lines = [f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in problems]
        return self.shown("; ".join(lines) or str(error), MAX_REFUSAL)

    def shown(self, text: str, limit: int = MAX_REPLY) -> str:
        """Redacted before it is cut, since half a secret would not be recognised. A file's name may not be UTF-8."""
        return encodable(clip(self.redact(text), limit))
