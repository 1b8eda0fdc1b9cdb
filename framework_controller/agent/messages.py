"""Which error messages say that a peer went away or did not answer, and which only sound like that."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Meaning(Enum):
    OWN = "the task's own fault"
    OWN_CALL = "a call of the task's own, named anywhere in the traceback"
    PEER = "a peer has gone"
    ABORT = "a peer has gone, and the process aborts without an exception"


class Message(NamedTuple):
    words: str  # in lower case. One pattern for all of them, which ignores case, searches a log 20 times as slowly
    meaning: Meaning
    source: str


# The first row that matches decides. So the words that any socket may give come last.
MESSAGES = (
    Message("server socket has failed to listen", Meaning.OWN, "PyTorch, c10d/socket.cpp"),
    Message("address already in use", Meaning.OWN, "the C library, for EADDRINUSE"),
    Message("in dataloader worker process", Meaning.OWN_CALL, "PyTorch, utils/data/_utils/worker.py"),
    Message("watchdog detected operation timeout", Meaning.ABORT, "PyTorch's NCCL backend from 2.15"),
    Message("collective operation timed out", Meaning.ABORT, "PyTorch's NCCL backend from 2.15"),
    Message("remote process exit", Meaning.ABORT, "NCCL, ncclGetErrorString"),
    Message("jax distributed service detected fatal errors", Meaning.ABORT, "XLA, pjrt/distributed/client.h"),
    Message("nccl operation timed out", Meaning.PEER, "PyTorch's NCCL backend from 2.15"),
    Message("collective operation timeout", Meaning.PEER, "PyTorch, c10d/ProcessGroupNCCL.cpp"),
    Message("nccl communicator was aborted", Meaning.PEER, "PyTorch, c10d/NCCLUtils.cpp"),
    Message("ncclremoteerror", Meaning.PEER, "PyTorch, c10d/NCCLUtils.cpp"),
    Message("connection closed by remote peer", Meaning.PEER, "NCCL, misc/socket.cc"),
    Message("connection closed by peer", Meaning.PEER, "Gloo, transport/tcp/pair.cc"),
    Message("ms for recv operation", Meaning.PEER, "Gloo, transport/tcp/unbound_buffer.cc"),
    Message("ms for send operation", Meaning.PEER, "Gloo, transport/tcp/unbound_buffer.cc"),
    Message("distnetworkerror", Meaning.PEER, "PyTorch, torch.distributed"),
    Message("diststoreerror", Meaning.PEER, "PyTorch, torch.distributed"),
    Message("rendezvousconnectionerror", Meaning.PEER, "torchrun, elastic/rendezvous/api.py"),
    Message("rendezvousclosederror", Meaning.PEER, "torchrun, elastic/rendezvous/api.py"),
    Message("rendezvoustimeouterror", Meaning.PEER, "torchrun, elastic/rendezvous/api.py"),
    Message("collective ops is aborted", Meaning.PEER, "TensorFlow's collective executor"),
    Message("coordination service", Meaning.PEER, "TensorFlow and XLA, coordination_service_agent.cc"),
    Message("/torch/utils/data/", Meaning.OWN_CALL, "a frame of PyTorch's data loader"),
    Message("/http/client.py", Meaning.OWN_CALL, "a frame of Python's HTTP client"),
    Message("/urllib3/", Meaning.OWN_CALL, "a frame of urllib3"),
    Message("/requests/", Meaning.OWN_CALL, "a frame of requests"),
    Message("/botocore/", Meaning.OWN_CALL, "a frame of the AWS client"),
    Message("/httpx/", Meaning.OWN_CALL, "a frame of httpx, which the Hugging Face Hub's client uses"),
    Message("/aiohttp/", Meaning.OWN_CALL, "a frame of aiohttp, which fsspec uses"),
    Message("unavailableerror", Meaning.PEER, "TensorFlow, framework/errors_impl.py"),
    Message("socket closed", Meaning.PEER, "gRPC and Gloo"),
    Message("connection reset by", Meaning.PEER, "the C library, for ECONNRESET"),
    Message("broken pipe", Meaning.PEER, "the C library, for EPIPE"),
)
_ABORTS = tuple(each.words for each in MESSAGES if each.meaning is Meaning.ABORT)


def blames_peer(message: str, traceback: str) -> bool:
    message, traceback = message.lower(), traceback.lower()
    for words, meaning, _ in MESSAGES:
        if words in (traceback if meaning is Meaning.OWN_CALL else message):
            return meaning in (Meaning.PEER, Meaning.ABORT)
    return False


def announces_abort(line: str) -> bool:
    line = line.lower()
    return any(words in line for words in _ABORTS)
