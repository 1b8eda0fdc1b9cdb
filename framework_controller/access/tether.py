"""End a command in a pod when its client goes. Kubernetes would let it run on, and keep its GPU's memory.

The command's processes have a variable with a random value. A second command waits for a line from the client, and
ends all that have that value if its input closes first.
"""

import uuid
from collections.abc import Sequence

VARIABLE = "FC_INTERNAL_EXEC"

_WATCH = f"""\
command -v grep >/dev/null && command -v "$1" >/dev/null && echo ready && ! read -r _ || exit 0
for signal in HUP TERM TERM TERM TERM KILL; do
  for each in $(grep -ls "{VARIABLE}=$0" /proc/[0-9]*/environ); do
    each=${{each#/proc/}}; kill -s $signal "${{each%/*}}" 2>/dev/null
  done
  sleep 1
done
"""


class Tether:
    def __init__(self, command: Sequence[str]) -> None:
        value = uuid.uuid4().hex
        self.watcher = ["sh", "-c", _WATCH, value, command[0]]
        self.command = ["sh", "-c", f'export {VARIABLE}="$0"; exec "$@"', value, *command]
