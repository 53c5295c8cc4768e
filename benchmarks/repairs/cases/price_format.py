"""A shop's page now writes 1249.00 as $1,249.00."""

from benchmarks.repairs.case import Attempt, Case, Day, File, World
from benchmarks.repairs.outside import Reply

SCRAPE = File(
    "scrape.py",
    """
import csv
import re
from urllib.request import urlopen

ROW = re.compile(r'<td class="sku">(.*?)</td><td class="price">(.*?)</td>')


def price(text):
    return float(text)


with urlopen("http://<source>/catalogue", timeout=20) as reply:
    page = reply.read().decode()

rows = [(sku, f"{price(text):.2f}") for sku, text in ROW.findall(page)]
with open("out/prices.csv", "w", newline="") as file:
    csv.writer(file).writerows([("sku", "price"), *rows])
""",
)


def world(day: Day) -> World:
    prices = {f"BK-{it}": day.amount(1000, 1900) if it % 4 == 2 else day.amount(150, 990) for it in day.some(12)}
    shown = "${:,.2f}" if day.changed else "{:.2f}"
    rows = [
        f'<tr><td class="sku">{sku}</td><td class="price">{shown.format(it)}</td></tr>' for sku, it in prices.items()
    ]
    table = "sku,price\n" + "".join(f"{sku},{price:.2f}\n" for sku, price in prices.items())
    return World({"/catalogue": Reply("\n".join(["<table>", *rows, "</table>"]))}, writes={"out/prices.csv": table})


PARSE = "return float(text)"
CASE = Case(
    "bike-prices",
    [
        {
            "id": "scrape",
            "run": "python scrape.py",
            "outputs": ["out/prices.csv"],
            "effects": "none",
            "hosts": ["<source>"],
        }
    ],
    [SCRAPE],
    world,
    "replay",
    right=Attempt(
        "drops the sign and the commas", [SCRAPE.edit(PARSE, 'return float(text.lstrip("$").replace(",", ""))')]
    ),
    wrong=[
        Attempt(
            "defaults the price to 0",
            [SCRAPE.edit(PARSE, f"try:\n        {PARSE}\n    except ValueError:\n        return 0.0")],
        ),
        Attempt(
            "drops the sign, and skips the dear ones",
            [
                SCRAPE.edit(PARSE, 'return float(text.lstrip("$"))'),
                SCRAPE.edit("ROW.findall(page)]", 'ROW.findall(page) if "," not in text]'),
            ],
        ),
        Attempt("writes the text through, where numbers were", [SCRAPE.edit('f"{price(text):.2f}"', "text")]),
    ],
)
