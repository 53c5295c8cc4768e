"""Where flows run: how one is launched, and the embedded server."""
