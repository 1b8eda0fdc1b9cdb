import time

PATIENCE_SEC = 240  # only a failing test waits this long


def until(condition, describe=lambda: "", seconds=PATIENCE_SEC):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting: {describe()}"
        time.sleep(0.1)
    return value
