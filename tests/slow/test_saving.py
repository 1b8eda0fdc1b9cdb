"""The examples' trainers save when the real agent asks, with two ranks and no cluster."""

import socket

import pytest

from framework_controller.sandbox import tools
from tests.support import programs
from tests.support.agents import Agent
from tests.support.waiting import until

EXAMPLES = programs.ROOT / "examples" / "pytorch"
TORCHRUN = "python -m torch.distributed.run --nproc-per-node=2 --master-addr=127.0.0.1 --master-port=$MASTER_PORT"

# Only NCCL's watchdog writes the dumps by itself.
ABSENT = """
import os, time, torch, torch.distributed as distributed
distributed.init_process_group("gloo")
for _ in range(3):
    distributed.all_reduce(torch.ones(1))
if distributed.get_rank() == 0:
    distributed.all_reduce(torch.ones(1), async_op=True)
with open(os.environ["TORCH_FR_DUMP_TEMP_FILE"] + os.environ["RANK"], "wb") as file:
    file.write(torch._C._distributed_c10d._dump_fr_trace())
time.sleep(999)
"""


@pytest.fixture
def train(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    own = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": 1}
    for name, value in (own | {"HF_HUB_OFFLINE": 1, "TORCH_FR_DUMP_TEMP_FILE": tmp_path / "rank"}).items():
        monkeypatch.setenv(name, str(value))
    started = []

    def start(line, **settings):
        path = f"{tools.pytorch(print)}/bin:/usr/bin:/bin"
        started.append(Agent(tmp_path, ["sh", "-c", line], path=path, settings=settings))
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.mark.parametrize(
    ("line", "file"),
    [
        (f"{TORCHRUN} {EXAMPLES}/ddp.py --steps 999999 --checkpoint saved", "saved"),
        (f"PET_NPROC_PER_NODE=2 python {EXAMPLES}/lightning_trainer.py --epochs 9999 --output .", "last.ckpt"),
    ],
    ids=["ddp", "lightning"],
)
def test_both_ranks_and_nothing_else_are_asked_and_a_checkpoint_follows(train, tmp_path, line, file):
    running = train(line, saveSignal="SIGUSR1", saveTimeoutSec=600)
    running.reports(hasStepped=True)
    running.order("Save")
    assert running.reports(phase="Stopped")["save"] == "Ended"
    errors = running.output("stderr").decode()
    assert ("asking 2 process(es)" in errors, "Traceback" in errors, (tmp_path / file).exists()) == (
        True,
        False,
        True,
    ), errors


def test_a_bar_that_has_leapt_to_its_checkpoint_still_shows_each_step(train):
    steps = "for count in (9000, 1, 1): time.sleep(0.2); bar.update(count)"
    running = train(f"python -c 'import os, time, tqdm; bar = tqdm.tqdm(total=9999)\n{steps}\nos._exit(1)'")
    assert running.reports(phase="Failed")["step"] == 9002


def test_a_real_dump_of_the_flight_recorder_is_read(train, tmp_path):
    (tmp_path / "absent.py").write_text(ABSENT)
    running = train(f"TORCH_FR_BUFFER_SIZE=99 {TORCHRUN} absent.py")
    found = until(lambda: len(told := running.reports().get("collectives", ())) == 2 and told)
    assert [(each["rank"], each["number"], each["name"]) for each in found] == [
        (0, 4, "gloo:all_reduce"),
        (1, 3, "gloo:all_reduce"),
    ]
