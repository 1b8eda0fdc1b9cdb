"""The shell script that starts the agent in an image of which nothing is known, or else the command alone."""

from framework_controller.agent.protocol import DIRECTORY, PROGRAM_FILE

# Fails unless this Python will do. It prints the variables that the shell has dropped for their names, such as `a.b`.
# Each pod waits for it, so it imports as little as it can.
_PROBE = """import _ssl, posix, sys
assert sys.version_info >= (3, 8)
for each in open("/proc/%d/environ" % posix.getppid(), "rb").read().split(bytes(1)):
    if b"=" in each[1:] and not each.split(b"=")[0].decode("ascii", "replace").isidentifier():
        import os, shlex
        sys.stdout.buffer.write(os.fsencode(shlex.quote(os.fsdecode(each)) + " "))"""

# The command's own Python is tried first, since it may not be on the PATH. A kubelet leaves this text as it is.
LAUNCH = f"""\
case ${{1##*/}} in python3*) fc_own=$1 ;; *) fc_own=python3 ;; esac
for fc_python in "$fc_own" python3 python; do
  fc_dropped=`"$fc_python" -I -S -c '{_PROBE}' 2>/dev/null` || continue
  set -- "$fc_python" -I -S {DIRECTORY}/{PROGRAM_FILE} "$@"
  [ -z "$fc_dropped" ] || ! command -v env >/dev/null || eval "set -- env -- $fc_dropped"' "$@"'
  exec "$@"
done
echo "frameworkagent: running without recovery: the image has no Python 3.8 or later with ssl" >&2
exec "$@"
"""
