"""What the agent and the controller say to each other: lines of JSON over one TLS connection, which the agent opens.

The agent's first line has its token and its Framework's name. Every later line is a report of its whole state, sent at
each change and as a heartbeat. The controller answers each report with an order, and sends one unasked when the order
changes. Orders too are whole, so a lost line needs no repair.

An agent outlives the controller that made its pod. So add keys, and never change the meaning of one.
"""

from enum import Enum

DIRECTORY = "/mnt/frameworkagent"
PROGRAM_FILE = "agent.zip"
CONTROLLER_FILE = "controller.json"  # host, port and certificates
TOKEN_FILE = "token"
BARRIER_DIRECTORY = "/mnt/frameworkagent-barrier"  # the barrier's volume, always writable
LOGS_DIRECTORY = "/mnt/frameworklogs"  # the claim of spec.logs
UPDATES_FOLDER = ".frameworkctl-updates"  # within the code's folder. Each archive there is named by its SHA-256

AUDIENCE = "frameworkcontroller"
SETTINGS_VARIABLE = "FC_INTERNAL_AGENT"
RESTART_COUNT_VARIABLE = "FC_RESTART_COUNT"
SUPERVISED_VARIABLE = "FC_INTERNAL_SUPERVISED"  # tells the shell of `submit` that the agent passes signals on
NO_RESULT = "frameworkagent: this exit is the agent's own, and not the command's"  # ends a termination message
RUN_MARKER = "frameworkagent: starting after restart "  # followed by the count; it divides a pod's log into runs
FIRST_LINE = "frameworkagent: the whole log is kept in "  # with spec.logs; a log that lacks it has lost its start
CHECK_FAILED = "frameworkagent: the node check has failed: "  # begins the last line of a termination message
PROVISIONAL = "\x1b[0K"  # ends a line that shows an open progress bar. The next line that has a \r replaces it
STEPS = ""  # among the figures of a report, the name of the one that follows the step

# By Linux's numbers: all that can be caught, but for SIGTERM and those that the kernel sends a process about itself.
PASSED_SIGNALS = (1, 2, 3, 10, 12, 14, 16, 18, 20, 23, 28, 29, 30, *range(34, 65))

HEARTBEAT_SEC = 15
LONGEST_REPORT_BYTES = 128 * 1024
MOST_COLLECTIVES = 64  # in a report

# The lease. Agents of every release count on these, so LEASE_SEC may never grow, nor the sum with its margin shrink.
LEASE_SEC = 10
LEASE_MARGIN_SEC = 3  # for an agent on a busy node to act on its end
SILENT_SEC = 4  # a holder that has missed its pings for so long is reported
MOST_TESTIMONIES = 128
LEASE_PORT = 29499  # UDP


class Phase(str, Enum):
    WAITING = "Waiting"  # for the order to run
    RUNNING = "Running"
    FAILED = "Failed"  # the command has failed, and the agent holds the pod until it is told what follows
    DUMPED = "Dumped"  # the command was killed for its stacks
    STOPPING = "Stopping"
    STOPPED = "Stopped"  # nothing runs, and nothing ever will with this restart count
    ENDING = "Ending"  # the container is about to end, and its pod will tell how


class Command(str, Enum):
    WAIT = "Wait"
    RUN = "Run"
    SAVE = "Save"
    DUMP = "Dump"
    STOP = "Stop"
    EXIT = "Exit"


class SaveState(str, Enum):
    ASKED = "Asked"
    SAVED = "Saved"  # a line of checkpointPattern has come since
    ENDED = "Ended"  # every process that got the signal has
    NO_HANDLER = "NoHandler"


def quorum(witnesses: int) -> int:
    """How many must answer. With the holder, those are most of their group."""
    return (witnesses + 1) // 2


def log_file(attempt: int, restart_count: int, task: str, retry: int) -> str:
    """Within the job's folder on its claim."""
    return f"run-{attempt}.{restart_count}/{task}{f'.retry-{retry}' if retry else ''}.log"


def times_file(log: str) -> str:
    """Hidden beside that log. Each line has an offset in it, and the millisecond at which that byte was printed."""
    folder, _, name = log.rpartition("/")
    return f"{folder}/.{name}.times"
