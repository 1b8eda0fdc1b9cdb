import os
import signal

from hypothesis import settings

from framework_controller.controller.main import collect_garbage_seldom
from tests.support import programs

pytest_plugins = ["tests.support.tiers", "tests.support.fixtures"]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")

# Background jobs, `nohup` and `perf` begin with some signals ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
for _number in (signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2):
    signal.signal(_number, signal.SIG_DFL)

# Code that runs in this process must not find the developer's cluster or sandbox either.
for _name in filter(programs.leads_elsewhere, list(os.environ)):
    del os.environ[_name]
os.environ.update(KUBECONFIG=f"{programs.NOWHERE}/kubeconfig", FRAMEWORK_SANDBOX_DIR=programs.NOWHERE)
os.environ.setdefault("GOGC", "300")  # the sandboxes then take more memory, and about a tenth less CPU


def pytest_collection_finish():
    collect_garbage_seldom()  # or each collection walks all the tests and modules
