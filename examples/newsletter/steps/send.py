"""Mails the issue to the list if it is given SMTP_URL, and otherwise puts it in outbox/."""

import json
import os
import smtplib
import ssl
import sys
import time
from email.message import EmailMessage
from pathlib import Path
from urllib.parse import unquote, urlsplit

SENDER, LIST = "editor@example.org", "readers@example.org"

entries = json.loads(Path("out/entries.json").read_text())
message = EmailMessage()
message["From"], message["To"] = SENDER, LIST
message["Subject"] = "Worth reading: " + " ".join(entries[0]["title"].split())
message.set_content(Path("out/issue.html").read_text(encoding="utf-8"), subtype="html")
if "--dry-run" in sys.argv:
    print(f"Would send {message['Subject']!r}.")
    sys.exit()

if "SMTP_URL" in os.environ:
    url = urlsplit(os.environ["SMTP_URL"])
    with smtplib.SMTP_SSL(url.hostname, url.port, timeout=30, context=ssl.create_default_context()) as server:
        server.login(unquote(url.username), unquote(url.password))
        server.send_message(message)
    print(f"Sent {message['Subject']!r}.")
else:
    Path("outbox").mkdir(exist_ok=True)
    Path(f"outbox/{time.time_ns()}.eml").write_bytes(bytes(message))
    print(f"Put {message['Subject']!r} in outbox/. Nothing was sent.")

with Path("sent.txt").open("a") as sent:
    sent.writelines(f"{entry['link']}\n" for entry in entries)
