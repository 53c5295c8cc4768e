"""What holds for anything that a step prints, any secret and any entry of `hosts`."""

import json
from base64 import b64encode
from itertools import pairwise
from urllib.parse import quote

from hypothesis import given, settings
from hypothesis import strategies as st

from prefect_pulse.ledger.runs import Measurement
from prefect_pulse.policy.concerns import CHAINED, TRACEBACK
from prefect_pulse.policy.redaction import Redactor
from prefect_pulse.tasks.sandbox import hosts
from prefect_pulse.tasks.steps.evidence import LINE
from tests.tasks.test_evidence import read

seeded = settings(derandomize=True, deadline=None, database=None)

LINES = [
    "CONCERNS: the café feed is slow", "**Concerns:** none", "METRIC: sent += 2 via=mail", "METRIC: sent = x",
    "ERROR could not fetch 12", "2027-01-01 10:00:00 INFO error count: 0", "\x1b[31mfatal: no such ref\x1b[0m",
    TRACEBACK, f"10:00:01 {TRACEBACK}", '  File "a.py", line 3', '    print("CONCERNS: quoted")', "KeyError: 'price'",
    f"During handling of the above exception, {CHAINED[0]}", "", "plain words", "token plum-tree-river",
    "ERROR " + "x" * LINE + " tail", " " * LINE + "Error: late",
]  # fmt: skip
SECRETS = st.text('QZ19 /+="\\é%', min_size=8, max_size=14).filter(lambda text: len(text.strip()) >= 8)
SPELLINGS = [str, lambda it: quote(it, safe=""), json.dumps, repr, lambda it: b64encode(it.encode()).decode()]


@settings(seeded, max_examples=150)
@given(st.lists(st.sampled_from(LINES), max_size=8), st.sampled_from(["\n", "\r\n"]), st.data())
def test_a_log_says_the_same_however_it_is_cut_into_pieces(lines, ending, data):
    log = ending.join(lines).encode()
    cuts = [0, *sorted(data.draw(st.lists(st.integers(0, len(log)), max_size=6))), len(log)]

    whole = read(log, secrets=["plum-tree-river"])

    assert read(*(log[start:end] for start, end in pairwise(cuts)), secrets=["plum-tree-river"]) == whole
    assert "plum-tree" not in str(whole)


@seeded
@given(st.lists(st.sampled_from(LINES[:-2]), max_size=8))
def test_windows_line_endings_change_no_concern_and_no_measurement(lines):
    unix, windows = (read(ending.join(lines).encode()) for ending in ("\n", "\r\n"))

    assert (windows.concerns, windows.measurements) == (unix.concerns, unix.measurements)


@seeded
@given(
    st.floats(allow_nan=False, allow_infinity=False),
    st.dictionaries(st.sampled_from(["topic", "via"]), st.sampled_from(["go", "big cats", "a=b", "é"])),
    st.sampled_from(["", "- ", "2027-01-01T10:00:00Z ", "\x1b[1m"]),
    st.sampled_from([" ", "  ", "\t"]),
)
def test_a_metric_line_is_read_back(value, labels, margin, gap):
    line = gap.join([f"{margin}METRIC: sign-ups={value!r}", *(f'{name}="{text}"' for name, text in labels.items())])

    assert read(line.encode()).measurements == [Measurement("sign-ups", value, tuple(sorted(labels.items())), False)]


@seeded
@given(st.lists(st.sampled_from([b"METRIC: a+=", b"1e308", b"CONCERNS:", b"\n", b"Error: "]) | st.binary(max_size=3)))
def test_any_bytes_give_a_result_that_can_be_stored(pieces):
    result = read(*pieces, b"\nMETRIC: a+=1e308\nMETRIC: a+=1e308")

    assert all(len(concern.encode()) > 0 and len(concern) <= 300 for concern in result.concerns)
    json.dumps([it.value for it in result.measurements], allow_nan=False)


@seeded
@given(st.lists(SECRETS, min_size=1, max_size=3), st.sampled_from(SPELLINGS), st.text("ab :\n", max_size=5))
def test_no_spelling_of_a_secret_is_left_and_the_words_around_it_are(secrets, spell, between):
    text = Redactor(secrets)(f"before {between.join(map(spell, secrets))} after")

    assert [secret for secret in secrets if spell(secret).strip("\"'= ") in text and secret.strip("\"'= \\")] == []
    assert (text[:7], text[-6:]) == ("before ", " after")


@seeded
@given(
    st.lists(st.sampled_from([b"token=", b"abc12345", "clé-secrète".encode(), b"://a:", b"@"]) | st.binary(max_size=3))
)
def test_blanking_changes_bytes_only_to_stars(pieces):
    raw = b"".join(pieces)

    blanked = Redactor(["clé-secrète"]).blank(raw)

    assert all(after in (before, ord("*")) for before, after in zip(raw, blanked, strict=True))
    assert "clé-secrète".encode() not in blanked


@seeded
@given(
    st.from_regex(r"[a-z][a-z0-9]{0,5}\.example", fullmatch=True),
    st.integers(1, 65534),
    st.sampled_from(["{}:{}", " {}.:{} ", "https://{}:{}/feed?a=b", "postgres://me:word@{}:{}/db"]),
    st.sampled_from([str.lower, str.upper]),
)
def test_an_entry_opens_its_own_host_and_port_and_no_neighbour(host, port, form, case):
    entries = [case(form.format(host, port))]
    tried = [(host, port), (host, port + 1), (f"a.{host}", port), (f"a{host}", port), (f"{host}.example", port)]

    assert [hosts.allows(entries, *it) for it in tried] == [True, False, False, False, False]


@settings(seeded, max_examples=200)
@given(st.lists(st.sampled_from([*"*.:/@[]%#é \0", "://", "https", "a", "80", "::", "xn--", "a" * 70])).map("".join))
def test_any_entry_is_understood_or_opens_nothing(text):
    entry = hosts.parse(text)

    assert entry is None or (entry.host == hosts.normal(entry.host) and all(0 < port < 65536 for port in entry.ports))
    assert not hosts.allows([text], "other.example", 443)
