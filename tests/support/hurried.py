"""`frameworkcontroller`, with the times that tests would wait for made shorter."""

from framework_controller import times

# Each is still several times as long as what it waits for takes on two loaded cores.
SHORT = {
    "PREDECESSOR_SEC": 4,
    "LEASE_DURATION_SEC": 8,
    "LEASE_WRITING_SEC": 6,
    "LEASE_RENEW_SEC": 1,
    "LEASE_POLL_SEC": 0.25,
    "CALM_BEFORE_GROWTH_SEC": 3,
    "NO_NODE_BEFORE_SHRINK_SEC": 10,
}


def shorten():
    for name, seconds in SHORT.items():
        assert seconds < getattr(times, name)
        setattr(times, name, seconds)


if __name__ == "__main__":
    shorten()
    from framework_controller.controller.main import main

    main(prog_name="frameworkcontroller")
