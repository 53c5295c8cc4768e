"""Delivers the issue to a mailbox file in this folder, where a real newsletter would call its mail service."""

import mailbox
import sys
from email.message import EmailMessage
from pathlib import Path

subject, _, body = Path(sys.argv[1]).read_text(encoding="utf-8").partition("\n")
message = EmailMessage()
message["To"] = "readers@example.org"
message["Subject"] = subject.removeprefix("# ")
message.set_content(body.strip())

sent = mailbox.mbox("sent.mbox")
sent.add(message)
sent.close()
print(f"Put {message['Subject']!r} in sent.mbox.")
