from unicodedata import normalize

from prefect_pulse.ledger.backlog_file import read_backlog


def test_a_backlog_reads_the_same_when_its_accents_are_separate_characters(tmp_path):
    (tmp_path / "old.csv").write_text(normalize("NFD", "title,step,status\nCafé link,résumé,open"), encoding="utf-8")

    [issue] = read_backlog(tmp_path / "old.csv", str)

    assert (issue.title, issue.step) == ("Café link", "résumé")
