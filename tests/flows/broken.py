"""A small shop whose price feed can be broken, and the patches that a model might offer for it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.scripted_model import call, finish

COLLECT = """\
import json, os, urllib.request
from pricing import price_of

def rows():
    with urllib.request.urlopen(os.environ["PULSE_PARAM_FEED"]) as reply:
        return [{"name": item["name"], "price": price_of(item)} for item in json.load(reply)]

if __name__ == "__main__":
    found = rows()
    assert found, "no prices"
    with open("out/prices.json", "w") as file:
        json.dump(found, file)
"""
PRICING = 'def price_of(item):\n    return item["price"]\n'
SEND = """\
import os, urllib.request
from pricing import price_of

def letter(items):
    return ", ".join(str(price_of(item)) for item in items)

if __name__ == "__main__":
    import json
    with urllib.request.urlopen(os.environ["PULSE_PARAM_FEED"]) as reply:
        text = letter(json.load(reply))
    urllib.request.urlopen(os.environ["PULSE_PARAM_FEED"], text.encode())
"""
FILES = {"collect.py": COLLECT, "pricing.py": PRICING, "send.py": SEND, "out/prices.json": ""}

OLD = 'item["price"]'
RIGHT = 'item["price"] if "price" in item else item["cost"]'
TEST = 'from send import letter\nassert letter([{"cost": 3}, {"price": 4}]) == "3, 4"\n'


class Feed:
    def __init__(self):
        self.key, self.status, self.prices, self.posted = "price", 200, [12, 30, 18, 25], []
        feed = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(feed.status() if callable(feed.status) else feed.status)
                self.end_headers()
                self.wfile.write(json.dumps([{"name": f"tea {it}", feed.key: it} for it in feed.prices]).encode())

            def do_POST(self):
                feed.posted.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def step(self, name, **more):
        own = {"outputs": ["out/prices.json"], "effects": "none"} if name == "collect" else {"effects": "outward"}
        reach = {"hosts": [self.host], "params": {"feed": f"http://{self.host}/prices"}}
        return {"id": name, "run": f"python {name}.py", **own, **reach} | more


def patch(new=RIGHT, old=OLD, path="pricing.py", issue="i1", **more):
    edits = [{"path": path, "old": old, "new": new}]
    return call("repair", issue=issue, summary="The feed renamed price to cost.", **{"edits": edits} | more)


def mend(*arguments, **more):
    """One reply that tries a patch and finishes."""
    return [patch(*arguments, **more), finish()]
