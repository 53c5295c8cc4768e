"""What speaks against a patch."""

from dataclasses import dataclass, field

from prefect_pulse.errors import Refused


@dataclass
class Objections:
    losses: list[str] = field(default_factory=list)
    """Any of these refuses it."""
    doubts: list[str] = field(default_factory=list)
    """With any of these it may be right, and waits for the owner's yes."""

    def __add__(self, other: "Objections") -> "Objections":
        return Objections(self.losses + other.losses, self.doubts + other.doubts)

    def or_refuse(self) -> list[str]:
        """The doubts, if there is nothing worse."""
        if self.losses:
            raise Refused(f"After the patch, {'; '.join(self.losses[:5])}.")
        return self.doubts
