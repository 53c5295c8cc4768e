import os
import re
import shlex
import subprocess

from docs import generate
from prefect_pulse.app.cli.main import application
from prefect_pulse.settings import Settings
from tests.docs.pages import PAGES, ROOT, anchors, blocks, links

BLOCKS = [block for page in PAGES for block in blocks(page)]
CANNOT_RUN = {
    "it downloads packages": "uv tool install ",
    "it needs systemd": "systemctl ",
    "it needs a proxy": "PULSE_URL=https://",
    "it needs Tailscale": "tailscale ",
}


def local_links(page):
    """Each as the file that it names, and its anchor."""
    for link in (link for link in links(page) if "://" not in link):
        path, _, anchor = link.partition("#")
        yield os.path.relpath((ROOT / page).parent / path, ROOT) if path else page, anchor


def test_every_link_leads_to_a_file_and_every_anchor_to_a_heading():
    headings = {page: set(anchors(page)) for page in PAGES}
    broken = [
        f"{page}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in local_links(page)
        if not (ROOT / target).exists() or (anchor and anchor not in headings.get(target, ()))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {target for target, _ in local_links("README.md")}
    assert [page for page in PAGES if page.startswith("docs/") and page not in linked] == []


def test_the_generated_reference_is_current():
    stale = [path.name for path, text in generate.current().items() if path.read_text() != text]
    assert stale == [], "Run: uv run python docs/generate.py"


def test_every_setting_is_in_the_reference():
    page = (ROOT / "docs/commands.md").read_text()
    assert [name for name in Settings.model_fields if f"| `PULSE_{name.upper()}` |" not in page] == []


def test_a_block_is_excused_from_running_only_for_a_reason_that_it_shows():
    for block in (block for block in BLOCKS if block.remark and not block.ready_at):
        assert CANNOT_RUN[block.remark.removeprefix("not run: ")] in block.text, block.place


def test_a_block_that_is_not_run_is_still_valid_shell_with_valid_pulse_commands():
    for block in (block for block in BLOCKS if not block.is_run):
        subprocess.run(["bash", "-n"], input=block.text, text=True, check=True)
        for command in re.findall(r"^(?:\w+=\S+ )*pulse (.*)", block.text, re.MULTILINE):
            words = shlex.split(command, comments=True)
            application(words).parse_args(words, exit_on_error=False)
