"""Read a Framework's status, as the API server gives it."""


def tasks(status):
    return [task for role in status["attemptStatus"]["taskRoleStatuses"] for task in role["taskStatuses"]]


def result(status):
    """Of a Framework or of a task."""
    return status["attemptStatus"]["completionStatus"]


def code(status):
    return result(status) and result(status)["code"]


def retries(status):
    return status["retryPolicyStatus"]["totalRetriedCount"]


def restarts(status):
    return status["attemptStatus"]["restartCount"]


def condition(status, name):
    return next(((each["status"], each["reason"]) for each in status["conditions"] if each["type"] == name), None)


def pod_uids(status):
    return [task["attemptStatus"]["podUID"] for task in tasks(status)]


def nodes(status):
    return [task["attemptStatus"]["podNodeName"] for task in tasks(status)]


def phase(status):
    return status["gang"]["phase"]


def counted(status):
    return status["retryPolicyStatus"]["accountableRetriedCount"]
