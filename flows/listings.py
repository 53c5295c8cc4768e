"""Files as a brief shows them: whole if they fit, and otherwise their heads."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from prefect_pulse.errors import Refused
from prefect_pulse.flows.review import Review
from prefect_pulse.flows.tools.folder import read_file

SMALLEST_SHARE = 300
_FRAME = 80


def listings(review: Review, title: str, paths: Iterable[str], room: int, longest: int | None = None) -> list[str]:
    """The first files that can each have a useful share of the room. What a short one leaves goes to the others."""
    texts = dict(islice(_readable(review, paths), room // (SMALLEST_SHARE + _FRAME)))
    blocks = {}
    for done, path in enumerate(sorted(texts, key=lambda path: len(texts[path]))):
        share = max(0, room // (len(texts) - done) - len(path) - _FRAME)
        blocks[path] = _block(review, path, texts[path], min(share, longest or share))
        room -= len(blocks[path])
    return ["\n".join([f"# {title}", *(blocks[path] for path in texts)])] if texts else []


def _readable(review: Review, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    for path in dict.fromkeys(paths):
        with suppress(Refused):  # It is private, missing or not text.
            yield path, read_file(review, path)


def _block(review: Review, path: str, text: str, share: int) -> str:
    head, size = text[:share], (review.workflow.folder / path).stat().st_size
    rest = f"\nIt has {size} bytes. read_file goes on at offset={len(head.encode())}." if head != text else ""
    return f"## {path}\n````\n{head.rstrip()}\n````{rest}"
