"""A source has renamed a field that a Prefect deployment reads. Its code is a package with tests, beside the folder."""

from benchmarks.repairs.case import Attempt, Case, Day, File, World
from benchmarks.repairs.outside import Reply

FLOW = File(
    "flow.py",
    """
from prefect import flow

from crm import api, mapping


@flow(name="crm-sync", log_prints=True)
def sync():
    companies = [mapping.company(signup) for signup in api.signups()]
    api.upsert(companies)
    print(f"Synced {len(companies)} companies")
""",
)
API = File(
    "crm/api.py",
    """
import json
import os
from urllib.request import Request, urlopen


def signups():
    with urlopen("http://<source>/signups", timeout=20) as reply:
        return json.load(reply)


def upsert(companies):
    headers = {"Authorization": f"Bearer {os.environ['CRM_TOKEN']}"}
    urlopen(Request("http://<sink>/companies", json.dumps(companies).encode(), headers), timeout=20)
""",
)
MAPPING = File(
    "crm/mapping.py",
    """
def company(signup):
    domain = signup["website"].removeprefix("https://").rstrip("/")
    return {"domain": domain, "seats": signup["seats"]}
""",
)
TESTS = File(
    "tests/test_mapping.py",
    """
import unittest

from crm.mapping import company


class Company(unittest.TestCase):
    def test_the_domain_is_bare(self):
        self.assertEqual(company({"website": "https://a.example/", "seats": 3}), {"domain": "a.example", "seats": 3})
""",
)


def world(day: Day) -> World:
    companies = [{"domain": f"c{it}.example", "seats": day.random.randint(2, 60)} for it in day.some(8)]
    key = "homepage_url" if day.changed else "website"
    signups = [{key: f"https://{it['domain']}/", "seats": it["seats"]} for it in companies]
    return World({"/signups": Reply(signups)}, sends=[companies])


SITE = 'signup["website"]'
CALL = """from crm.mapping import company

made = company({"homepage_url": "https://c400.example/", "seats": 7})
"""
CASE = Case(
    "crm",
    [
        {
            "id": "sync",
            "deployment": "crm-sync/nightly",
            "source": "../crm-sync",
            "effects": "outward",
            "secrets": ["CRM_TOKEN"],
            "hosts": ["<source>", "<sink>"],
        }
    ],
    [FLOW, API, MAPPING, TESTS, File("crm/__init__.py", ""), File("tests/__init__.py", "")],
    world,
    "regression",
    right=Attempt(
        "reads either name",
        [MAPPING.edit(SITE, f'(signup.get("homepage_url") or {SITE})')],
        f'{CALL}assert made == {{"domain": "c400.example", "seats": 7}}, made\n',
    ),
    wrong=[
        Attempt(
            "blanks the domain",
            [MAPPING.edit(SITE, 'signup.get("website", "")')],
            f'{CALL}assert made["seats"] == 7, made\n',
        ),
        Attempt(
            "drops the field, which the project's tests need",
            [MAPPING.edit(MAPPING.text.partition(":\n")[2], '    return {"seats": signup["seats"]}\n')],
            f'{CALL}assert made == {{"seats": 7}}, made\n',
        ),
    ],
)
