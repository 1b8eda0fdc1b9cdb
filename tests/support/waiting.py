import time

PATIENCE_SEC = 360  # only a failing test waits this long


def until(condition, describe=lambda: "", seconds=PATIENCE_SEC):
    """Returns the condition's first true value."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, f"gave up waiting: {describe()}"
        time.sleep(min(0.1 + waited / 50, 0.5))  # in a long wait, looking would take the CPU from the work
    return value
