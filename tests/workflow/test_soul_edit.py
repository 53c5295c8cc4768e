from collections import Counter
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefect_pulse.errors import InputError
from prefect_pulse.workflow.soul import parse_soul
from prefect_pulse.workflow.soul_edit import add_goal, add_rule, confirm_rule, remove_goal, remove_rule, reword_rule

TODAY = date(2027, 3, 4)
STAMP = "(user request, 2027-03-04)"
SOUL = "# Goals\r\n* Grow.\r\n\r\n# Rules\r\n* Be brief. [choice] <!-- why -->\r\n* Be\r\n  kind.\r\n\r\n# Notes\r\nHi."


def test_confirming_stamps_one_line_and_keeps_its_comment():
    expected = SOUL.replace("Be brief. [choice]", f"[choice] Be brief. {STAMP}")
    assert confirm_rule(SOUL, "be brief", TODAY) == expected


def test_rewording_keeps_the_class_whatever_the_new_text_says():
    after = reword_rule("# Rules\n- [boundary] No ads. (user request, 2020-01-01)\n", "No ads.", "[choice] Few.", TODAY)
    assert after == f"# Rules\n- [boundary] Few. {STAMP}\n"


def test_removing_takes_every_line_of_the_rule():
    assert remove_rule(SOUL, "Be kind.") == SOUL.replace("* Be\r\n  kind.\r\n", "")


def test_a_new_rule_follows_the_last_in_its_style():
    assert add_rule(SOUL, "No ads.", "choice", TODAY) == SOUL.replace("kind.", f"kind.\r\n* [choice] No ads. {STAMP}")
    assert add_rule("Rules:\n9. A.", "B.", None, TODAY) == f"Rules:\n9. A.\n10. B. {STAMP}"


def test_adding_a_rule_again_confirms_and_classes_it():
    assert add_rule(SOUL, "Be kind.", "boundary", TODAY) == SOUL.replace(
        "Be\r\n  kind.", f"[boundary] Be kind. {STAMP}"
    )


def test_sections_are_created_when_missing():
    text = add_goal(add_goal("", "Grow.", "primary"), "Keep readers.", "secondary")
    text = add_rule(add_goal(text, "On time.", "success_criteria"), "No ads.", None, TODAY)
    assert text == (
        "## Goals\n- Grow.\n\n### Secondary\n- Keep readers.\n\n"
        f"## Success criteria\n- On time.\n\n## Constraints\n- No ads. {STAMP}\n"
    )


def test_a_goal_is_never_there_twice():
    assert add_goal(SOUL, "grow", "primary") == SOUL
    moved = parse_soul(add_goal(SOUL, "Grow.", "secondary"))
    assert (moved.primary, moved.secondary) == ([], ["Grow."])


def test_a_lead_in_binds_no_new_words_and_goes_with_its_last_bullet():
    text = "# Rules\n- Never mention:\n  - rivals\n"
    assert confirm_rule(text, "Never mention: rivals", TODAY) == text.replace("rivals", f"rivals {STAMP}")
    assert reword_rule(text, "Never mention: rivals", "Be fair.", TODAY) == f"# Rules\n- Be fair. {STAMP}\n"


def test_what_is_missing_or_empty_is_refused():
    with pytest.raises(InputError, match='no rule "Grow"'):
        remove_rule(SOUL, "Grow")
    with pytest.raises(InputError, match='no goal "Be kind"'):
        remove_goal(SOUL, "Be kind")
    with pytest.raises(InputError, match="cannot be empty"):
        add_rule(SOUL, "[boundary]\n", "choice", TODAY)


def test_an_edit_that_would_change_another_rule_is_refused():
    with pytest.raises(InputError, match="Make it by hand"):
        reword_rule("# Rules\n- Be brief.\n  - Cut adverbs.\n", "Be brief.", "Never:", TODAY)


@pytest.mark.parametrize("words", ["Rules", "Secondary: more", "[x] done", "None", "a <!-- b --> c", "\\d", "# Goals"])
def test_words_that_look_like_markup_stay_words(words):
    soul = parse_soul(add_rule(add_goal(SOUL, words, "primary"), words, None, TODAY))
    assert (soul.primary[-1], soul.rules[-1].text) == (words, words)


PIECES = ["\n", "\r", " ", "- ", "## Rules", "Goals", ":", "[boundary]", STAMP, "<!--", "-->", "```", "**", "\\", "[x]"]
MARKUP = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
NEW_TEXT = st.builds("{}fresh{}".format, MARKUP, MARKUP)
SHAPES = ["{}.", "{}\n  wrapped.", "{}. <!-- why -->", "{}.\n"]
RULE_SHAPES = [*SHAPES, "[choice] {}.", "{}. (user request, 1 May 2026) [boundary]"]


@st.composite
def souls(draw):
    heading = draw(st.sampled_from(["# {}", "### {}", "**{}**", "{}:", "\n{}\n---"]))
    bullet = draw(st.sampled_from(["- ", "* ", "• ", "1. ", "- [x] ", ""]))
    lines = []
    for title in draw(st.permutations(["Goals", "Success criteria", "Rules", "Notes"])):
        shapes = draw(st.lists(st.sampled_from(RULE_SHAPES if title == "Rules" else SHAPES), min_size=1, max_size=3))
        lines.append(heading.format(title))
        lines += [bullet + shape.format(f"Item {len(lines)} {number}") for number, shape in enumerate(shapes)]
    return "\n".join(lines).replace("\n", draw(st.sampled_from(["\n", "\r\n"])))


def facts(text):
    soul = parse_soul(text)
    goals = [(name, goal) for name in ("primary", "secondary", "success_criteria") for goal in getattr(soul, name)]
    return Counter([*goals, *((rule.text, rule.kind, rule.confirmed_on) for rule in soul.rules), soul.notes])


def change(before, after):
    return list(facts(before) - facts(after)), list(facts(after) - facts(before))


@settings(derandomize=True, deadline=None, database=None)
@given(souls(), NEW_TEXT, st.sampled_from(["primary", "secondary", "success_criteria"]))
def test_adding_any_text_adds_one_thing_and_keeps_every_line(text, new_text, section):
    with_rule, with_goal = add_rule(text, new_text, "choice", TODAY), add_goal(text, new_text, section)
    lost, [(words, kind, day)] = change(text, with_rule)
    assert (lost, kind, day) == ([], "choice", TODAY)
    assert "fresh" in words
    assert change(text, with_goal) == ([], [(section, words)])
    assert not Counter(text.splitlines()) - Counter(with_rule.splitlines())
    assert remove_rule(with_rule, words).rstrip() == text.rstrip()
    assert facts(remove_goal(with_goal, words)) == facts(text)


@settings(derandomize=True, deadline=None, database=None)
@given(souls(), NEW_TEXT, st.data())
def test_changing_one_rule_leaves_everything_else(text, new_text, data):
    rule = data.draw(st.sampled_from(parse_soul(text).rules))
    old = (rule.text, rule.kind, rule.confirmed_on)
    assert change(text, remove_rule(text, rule.text)) == ([old], [])
    assert change(text, confirm_rule(text, rule.text, TODAY)) == ([old], [(rule.text, rule.kind, TODAY)])
    lost, [(words, kind, day)] = change(text, reword_rule(text, rule.text, new_text, TODAY))
    assert (lost, kind, day) == ([old], rule.kind, TODAY)
    assert "fresh" in words
