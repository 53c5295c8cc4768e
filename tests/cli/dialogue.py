"""Answering a command's questions, as if at a terminal."""

import io
import sys


def converse(cli, monkeypatch, arguments, answers):
    keyboard = io.StringIO("".join(f"{answer}\n" for answer in answers))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", keyboard)
        patch.setattr(keyboard, "isatty", lambda: True)
        patch.setattr(sys.stdout, "isatty", lambda: True)
        patch.setenv("COLUMNS", "110")
        reply = cli(*arguments)
    assert keyboard.read() == "", "it asked fewer questions than were answered"
    return reply
