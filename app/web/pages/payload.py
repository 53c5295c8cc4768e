"""What will happen, from the lines that a decision stores to the pieces that its card lays out."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Literal, NamedTuple

Kind = Literal["fact", "command", "quote", "diff"]


class Piece(NamedTuple):
    kind: Kind
    lines: list[str]
    """Of a command: the step, and what it runs."""
    values: dict[str, str] | None = None
    """The parameters or arguments that a fact ends with."""


def pieces(shown: Sequence[str]) -> list[Piece]:
    kinds: list[Kind] = []
    for line in shown:
        continues = kinds[-1:] == ["diff"] and line[:1] in " +-@\\"
        kinds.append("diff" if continues or line.startswith("--- ") else "quote" if line.startswith("> ") else "fact")
    found: list[Piece] = []
    for kind, run in groupby(zip(kinds, shown, strict=True), key=lambda pair: pair[0]):
        lines = [line.removeprefix("> ") if kind == "quote" else line for _, line in run]
        found += list(map(_fact, lines)) if kind == "fact" else [Piece(kind, lines)]
    return found


def without_excerpt(found: Sequence[Piece], draft: str) -> list[Piece]:
    source = re.compile(rf"It reads {re.escape(draft)}( in place of .*)?")

    def is_of_the_draft(piece: Piece, before: Piece | None) -> bool:
        is_quoted = piece.kind == "quote" and before is not None and source.fullmatch(before.lines[0]) is not None
        return is_quoted or piece.lines == [f"The rest is in {draft}."]

    return [piece for before, piece in zip([None, *found], found, strict=False) if not is_of_the_draft(piece, before)]


def _fact(line: str) -> Piece:
    if found := re.fullmatch(r"(\S+) runs: (.*)", line, re.DOTALL):
        return Piece("command", [found[1], found[2]])
    if found := re.fullmatch(r'([^{]*?):? ({".*})\.?', line):
        with suppress(ValueError):
            given = json.loads(found[2]).items()
            values = {name: it if isinstance(it, str) else json.dumps(it, ensure_ascii=False) for name, it in given}
            return Piece("fact", [f"{found[1]}:"], values)
    return Piece("fact", [line])
