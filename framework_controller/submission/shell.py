"""Run a command line so that signals reach the trainer as if it were the container's own command.

A plain shell would stand in their way: as process 1 it swallows them, and under the agent it dies of them.
"""

import re

from framework_controller.agent import protocol

# One program with its arguments: no operator, redirection, comment or substitution of a command outside single quotes.
_ONE_PROGRAM = re.compile(r"""(?:[^;&|<>()`'"\\\n#]|\\.|'[^']*'|"(?:[^"`\\(]|(?<!\$)\(|\\.)*")*+""", re.DOTALL)

# What the shell has built in, such as `exit`, has no path and cannot take the shell's place.
_EXEC = """eval "set -- $fc_line"
case $(command -v "$1") in */*) fc_exec='exec ' ;; esac
"""

# Variables that are set before the start have a prefix, since one that the user has exported would change.
# - The agent passes signals on by itself.
# - A shell starts a job in the background with SIGINT and SIGQUIT ignored, and only GNU's env can undo that.
#   Without it, a single program takes the shell's place.
# - `pass` goes round shells that have no trap, and every shell catches SIGINT. It spares a program that has no
#   handler, as Linux does process 1.
# - `stop` ends a process and then those that it has left, so that a trainer stops its own data loaders. Filters end
#   with their input.
_SUPERVISOR = r"""[ -z "$SUPERVISED" ] || exec sh -c "$fc_exec$fc_line"
fc_reset='env --default-signal=INT,QUIT'
$fc_reset true 2>/dev/null || { fc_reset=; [ -z "$fc_exec" ] || exec sh -c "exec $fc_line"; }
children() { grep -l "^PPid:.$1$" /proc/[0-9]*/status | cut -d/ -f3; }
pass() {
  caught=$((0x$(sed -n 's/^SigCgt:.//p' /proc/$1/status) >> ($2 - 1) & 1))
  case $(cat /proc/$1/comm) in sh|ash|bash|dash|zsh)
    if [ $caught = 0 ] || [ $2 = 2 ]; then for child in $(children $1); do pass $child $2; done; return; fi
  esac
  [ $caught = 0 ] || kill -$2 $1
}
stop() {
  left=$(children $1)
  case $(cat /proc/$1/comm) in tee|cat|grep|sed|awk) ;; *) kill $1 ;; esac
  while grep -q '^State:.[^Z]' /proc/$1/status; do sleep 0.1; done
  for child in $left; do stop $child & done; wait
}
for fc_number in NUMBERS; do trap "(pass \$job $fc_number) 2>/dev/null; again=1" $fc_number 2>/dev/null; done
trap 'stop $job 2>/dev/null & fc_stopper=$!; again=1' TERM
$fc_reset sh -c "$fc_exec$fc_line" & job=$!
while again=; wait $job; code=$?; [ $code -gt 128 ] && [ -n "$again" ]; do :; done
[ -z "$fc_stopper" ] || until wait $fc_stopper; [ $? -le 128 ]; do :; done
exit $code
""".replace("SUPERVISED", protocol.SUPERVISED_VARIABLE).replace("NUMBERS", " ".join(map(str, protocol.PASSED_SIGNALS)))


def command(line: str) -> list[str]:
    is_one_program = bool(_ONE_PROGRAM.fullmatch(line.rstrip()))
    return ["sh", "-c", f"fc_line=$1\n{_EXEC * is_one_program}{_SUPERVISOR}", "sh", line]
