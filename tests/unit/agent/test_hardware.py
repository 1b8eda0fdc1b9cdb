import pytest

from framework_controller.agent import hardware
from framework_controller.agent.lastwords import find_error

NCCL = "torch.distributed.DistBackendError: NCCL error in: ProcessGroupNCCL.cpp:1970, unhandled system error"
PORT = "host:7:9 [0] transport/net_ib.cc:101 NCCL WARN NET/IB : mlx5_0:1 Got async event : port error"


def raised(message, source="loss.backward()"):
    return f'Traceback (most recent call last):\n  File "train.py", line 9, in main\n    {source}\n{message}\n'


@pytest.mark.parametrize(
    ("log", "name"),
    [
        (raised("RuntimeError: CUDA error: uncorrectable ECC error encountered"), "an ECC error"),
        ("\x1b[31mCUDA_ERROR_ECC_UNCORRECTABLE\x1b[0m\r\n", "an ECC error"),
        (
            raised("RuntimeError: CUDA error: uncorrectable NVLink error detected during the execution"),
            "an NVLink error",
        ),
        ("NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus.", "a GPU that fell off the bus"),
        ("Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error", "a GPU that fell off the bus"),
        ("NVRM: Xid (PCI:0000:3b:00): 119, pid=1, Timeout waiting for RPC", "an Xid error"),
        (f"{PORT}\n{raised(NCCL)}", "an InfiniBand error"),
        ("NCCL WARN NET/IB : Got completion from peer 10.0.0.2<54862> with status=12 opcode=0", "an InfiniBand error"),
        # The program's own doing.
        ("NVRM: Xid (PCI:0000:3b:00): 31, pid=1, MMU Fault", None),
        ("NVRM: Xid (PCI:0000:3b:00): 480", None),
        (f"{PORT}\n{raised('torch.OutOfMemoryError: CUDA out of memory.')}", None),
        (f"{PORT}\n{raised('RuntimeError: CUDA error: an illegal memory access was encountered')}", None),
        (f"{PORT}\n{raised('KeyError: label')}", None),
        (raised("KeyError: 1", source='log("uncorrectable ECC error")'), None),
        ("Volatile Uncorr. ECC: 0\nuncorrectable ECC errors: 0\n", None),
        (f"{PORT}\nframeworkagent: starting after restart 1\nKilled\n", None),
    ],
)
def test_last_words_blame_the_machine_or_the_program(log, name):
    found = hardware.find(find_error(log), log)
    assert (found and found.name) == name
