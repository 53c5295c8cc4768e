from datetime import date

import pytest

from prefect_pulse.workflow.soul import Rule, Soul, parse_soul

DAY = date(2026, 9, 21)


def rules(text):
    return [rule.text for rule in parse_soul(text).rules]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_every_section_is_read(ending):
    text = """\
# Newsletter
For Python people. <!-- private -->
## Goals
### Primary
- 40 sign-ups a day.
### Secondary
- Few unsubscribes.
## Success criteria
- Out on Tuesday.
## Constraints
- [boundary] Never invent
  a quote. (user request, 2026-09-21)
- Only write about Python.
## Audience
- Beginners
"""
    assert parse_soul(text.replace("\n", ending)) == Soul(
        primary=["40 sign-ups a day."],
        secondary=["Few unsubscribes."],
        success_criteria=["Out on Tuesday."],
        rules=[
            Rule(text="Never invent a quote.", kind="boundary", confirmed_on=DAY, line=11),
            Rule(text="Only write about Python.", line=13),
        ],
        notes="# Newsletter\n\nFor Python people.\n\n## Audience\n- Beginners",
    )


@pytest.mark.parametrize(
    "style",
    [
        "# {}",
        "#### {} ####",
        "##{}",
        "#{}",
        "{}\n===",
        "{}\n---",
        "**{}**",
        "**{}:**",
        "{}:",
        "{}",
        "## 2. 🎯 {}",
        "1. {}",
    ],
)
@pytest.mark.parametrize("titles", [("Goals", "Constraints"), ("OBJECTIVE", "GUARDRAILS"), ("Objectives", "Rules")])
def test_headings_are_read_in_any_style(style, titles):
    goals, constraints = map(style.format, titles)
    soul = parse_soul(f"{goals}\n- Grow.\n{constraints}\n- Be kind.\n")
    assert (soul.primary, [rule.text for rule in soul.rules]) == (["Grow."], ["Be kind."])


@pytest.mark.parametrize("title", ["rules", "House rules", "Rules for drafts", "Rules (never break)", "Contraints"])
def test_a_rules_heading_may_be_qualified_or_misspelt(title):
    assert rules(f"## Goals\n- Grow.\n## {title}\n- Be kind.") == ["Be kind."]


@pytest.mark.parametrize("bullet", ["- ", "* ", "+ ", "•", "•\t", "1. ", "2) ", "- [ ] ", "* [x] ", "-", "> - ", ""])
def test_any_bullet_or_none_will_do(bullet):
    assert rules(f"# Rules\n{bullet}Be kind.\n{bullet}Be brief.") == ["Be kind.", "Be brief."]


@pytest.mark.parametrize(
    "line",
    [
        "(user request, 2026-09-21) [choice] Be brief.",
        "Be brief. [CHOICE] (User Request, 21 Sept 2026)",
        "Be brief (user request: September 21st, 2026) [Choice].",
        "**[choice]** Be brief. *(user request, 9/21/2026)*",
        "Choice: Be brief. (user request 21.09.2026)",
        "[choice] Be\nbrief. (user\nrequest, 2026/09/21)",
        "[choice] Be brief.\n(user request,\n2026-09-21T10:00:00Z)",
    ],
)
def test_markers_are_read_in_any_order_case_and_spelling(line):
    assert parse_soul(f"# Rules\n- {line}").rules == [Rule(text="Be brief.", kind="choice", confirmed_on=DAY, line=2)]


def test_a_date_with_two_readings_confirms_the_rule_without_a_guess():
    (rule,) = parse_soul("# Rules\n- Be brief. (user request, 01/02/2026)").rules
    assert (rule.confirmed, rule.confirmed_on, rule.unclear_date) == (True, None, "01/02/2026")


def test_a_marker_with_no_date_confirms_nothing():
    (rule,) = parse_soul("# Rules\n- Be brief. (user request)").rules
    assert (rule.text, rule.confirmed) == ("Be brief.", False)


def test_of_two_classes_the_boundary_holds():
    assert parse_soul("- [choice] Be honest. [boundary]").rules[0].kind == "boundary"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("### Tone\n- Be kind.\n### Secondary\n- Be brief.", ["Be kind.", "Be brief."]),
        ("Tone:\n- Be kind.\n\n**Length**\n- Be brief.", ["Be kind.", "Be brief."]),
        ("- Be brief.\n    - Under 350 words.", ["Be brief.", "Under 350 words."]),
        (
            "- Never mention:\n  - rivals\n  - prices\n- Be kind.",
            ["Never mention: rivals", "Never mention: prices", "Be kind."],
        ),
        ("### Never\n- Invent a quote.", ["Never: Invent a quote."]),
        ("On Fridays:\n- Send nothing.", ["On Fridays: Send nothing."]),
        ("**Never lie**\n\n### No ads", ["**Never lie**", "No ads"]),
        ("Never lie.\n---\n- Be kind.", ["Never lie.", "Be kind."]),
        (
            "- Follow the platform's\nrules\n- Write 150 to\n  350. No more.",
            ["Follow the platform's rules", "Write 150 to 350. No more."],
        ),
        ("- Judge each issue by its\n  success\n- Be kind.", ["Judge each issue by its success", "Be kind."]),
        ("- Goal: honesty.\n\n#ad goes first.", ["Goal: honesty.", "#ad goes first."]),
        (
            "<!--\n- Old.\n-->\n- Be <!-- very --> kind.\n```\n# Goals\n- Example.\n```\n- Be brief.",
            ["Be kind.", "Be brief."],
        ),
        ("<!-- unclosed\n- Be kind.\n```\n- Be brief.", ["<!-- unclosed", "Be kind.", "Be brief."]),
        ("- Never type <!-- here.\n- Nor --> here.", ["Never type <!-- here.", "Nor --> here."]),
        ("Note:\n- Be kind.", ["Be kind."]),
        ("We never chase these goals:\n- Fame.", ["We never chase these goals: Fame."]),
        ("None yet.", []),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_no_rule_is_lost_or_turned_around(body, expected, ending):
    assert rules(f"## Constraints\n{body}\n".replace("\n", ending)) == expected


def test_a_marked_rule_counts_wherever_it_stands():
    text = "## Goals\n- [boundary] Never lie.\n## Tone\n- Be kind. (user request, 2026-09-21)"
    assert rules(text) == ["Never lie.", "Be kind."]


def test_a_file_pasted_with_its_fence_is_still_read():
    assert rules("```markdown\n## Rules\n- Be kind.\n```\n") == ["Be kind."]


def test_a_document_title_is_not_a_section():
    assert rules("# Goals and rules\nWritten in May.\n## Rules\n- Be kind.") == ["Be kind."]


def test_goals_may_be_labelled_on_their_own_line():
    soul = parse_soul("## Goals\n- **Primary:** Grow.\n- Secondary: Keep readers.\n### Non-goals\n- Fame.")
    assert (soul.primary, soul.secondary, soul.notes) == (["Grow."], ["Keep readers."], "### Non-goals\n- Fame.")


def test_an_empty_file_is_an_empty_soul():
    assert parse_soul("") == Soul()
