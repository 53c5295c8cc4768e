import time

PATIENCE_SECONDS = 60


def eventually(condition):
    """Returns the condition's first true value. The patience only keeps a broken test from hanging."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return value
