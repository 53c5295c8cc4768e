"""Mails each letter if it is given SMTP_URL, and otherwise puts it in outbox/. Only this step sees an address."""

import csv
import json
import os
import smtplib
import ssl
from email.message import EmailMessage
from pathlib import Path
from urllib.parse import unquote, urlsplit

SENDER = "workshop@example.org"
CONTACTED = Path("data/contacted.txt")


def deliver(message, name):
    if "SMTP_URL" not in os.environ:
        Path("outbox").mkdir(exist_ok=True)
        Path(f"outbox/{name}.eml").write_bytes(bytes(message))
        return f"Put the letter to {name} in outbox/. Nothing was sent."
    url = urlsplit(os.environ["SMTP_URL"])
    with smtplib.SMTP_SSL(url.hostname, url.port, timeout=30, context=ssl.create_default_context()) as server:
        server.login(unquote(url.username), unquote(url.password))
        server.send_message(message)
    return f"Sent the letter to {name}."


with Path("data/addresses.csv").open(encoding="utf-8") as file:
    addresses = {row["id"]: row["address"] for row in csv.DictReader(file)}

for letter in json.loads(Path("out/letters.json").read_text()):
    # Checked again here, since a draft that you approve can take the place of out/letters.json.
    if letter["id"] in CONTACTED.read_text().split() + Path("data/opted-out.txt").read_text().split():
        print(f"CONCERNS: Held back a letter to {letter['id']}, which has had one or has opted out.")
        continue
    subject, _, body = letter["text"].partition("\n")
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = SENDER, addresses[letter["id"]], subject
    message.set_content(body.strip())
    print(deliver(message, letter["id"]))
    with CONTACTED.open("a") as contacted:
        print(letter["id"], file=contacted)
    print(f'METRIC: letters+=1 segment="{letter["segment"]}"')
