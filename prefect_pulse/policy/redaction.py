"""Hiding secret values, and anything shaped like a credential, in text."""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterable
from urllib.parse import quote, quote_plus, unquote

HIDDEN = "[hidden]"
SHORTEST_SECRET = 4
_LOSSLESS = "surrogateescape"

_URL_PASSWORD = re.compile(r"://[^\s/:@]{0,200}:(?P<secret>[^\s/@$][^\s/@]{0,200})@")
_SHAPES = [
    _URL_PASSWORD,
    re.compile(r"(?P<secret>-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\w\s+/=:,\\]*(?:-----END [A-Z ]{0,50}-----)?)"),
    re.compile(
        r"\b(?P<secret>(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|pn[ub]_|AIza|SG\."
        r"|pulse_(?:owner|reporter)_)"
        r"(?=[\w.-]{0,60}[A-Z\d])[\w.-]{16,}|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]+)"
    ),
    re.compile(r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<secret>[\w/-]{16,})"),
    re.compile(r"\b(?:Bearer|Basic) (?P<secret>(?=[\w.~+/-]{0,60}[\d=])[\w.~+/=-]{12,})"),
    re.compile(
        r"""(?:--pass(?:word|wd)?[ =]|\bcurl\b[^\n]{0,200}? (?:-u|--user) ?["']?[\w.@-]{1,100}:)["']?"""
        r"""(?P<secret>[^\s"'$<-][^\s"']{3,})"""
    ),
    # A value with a digit in it, so that code such as `token = read_token()` stays readable.
    re.compile(
        r"(?i:password|passwd|secret|token|api[_-]?key|access[_-]?key)[\"']? ?[=:] ?[\"']?"
        r"(?P<secret>(?=[\w.~+/!@#%^*-]{0,60}\d)[\w.~+/=!@#%^*-]{8,})(?![\w(])"
    ),
]


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        spellings = {spelling for secret in secrets for spelling in _spellings(secret)}
        self._secrets = sorted((text for text in spellings if len(text) >= SHORTEST_SECRET), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        return self._hide(text, lambda _: HIDDEN)

    def blank(self, raw: bytes) -> bytes:
        """Like a call, but each secret keeps its length, so that offsets still hold."""
        text = self._hide(raw.decode(errors=_LOSSLESS), lambda secret: "*" * len(secret.encode(errors=_LOSSLESS)))
        return text.encode(errors=_LOSSLESS)

    def _hide(self, text: str, mask: Callable[[str], str]) -> str:
        for secret in (secret for secret in self._secrets if secret in text):
            text = text.replace(secret, mask(secret))
        for shape in _SHAPES:
            text = shape.sub(lambda match: match[0].replace(match["secret"], mask(match["secret"])), text)
        return text


def _spellings(secret: str) -> set[str]:
    """The forms in which programs print a secret: whole, encoded, line by line, or just a URL's password."""
    passwords = [match["secret"] for match in _URL_PASSWORD.finditer(secret)]
    raw = secret.encode(errors="replace")
    encoded = {quote(raw, safe=""), quote_plus(raw), json.dumps(secret)[1:-1], repr(secret)[1:-1]}
    if len(secret) >= 8:
        encoded.add(b64encode(raw).decode().rstrip("="))
    lines = {line.strip() for line in secret.splitlines() if len(line.strip()) >= 8}
    return {secret.strip(), *encoded, *lines, *passwords, *map(unquote, passwords)}
