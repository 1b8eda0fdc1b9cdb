"""Plain DDP or Hugging Face's Trainer, saving as the docs show. It notes each step, and its last weights, in $BOARD.

A step takes a quarter of a second until a file there says to hurry. Other files plant a crash or a hang.
"""

import hashlib
import os
import signal
import sys
import time
from pathlib import Path

import torch
import torch.distributed as distributed

board, steps, rank = Path(os.environ["BOARD"]), int(os.environ["STEPS"]), int(os.environ["RANK"])
EVERY = 30
kind, began, signals = sys.argv[1], 0.0, []
signal.signal(signal.SIGUSR1, lambda *_: signals.append(1))


def note(event: str, *words: object) -> None:
    if rank == 0:
        with (board / "events").open("a") as events:
            events.write(" ".join(map(str, (time.time(), event, *words))) + "\n")


class Network(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1))

    def forward(self, x: torch.Tensor) -> dict[str, torch.Tensor]:
        global began
        began, order = time.time(), board / f"fault-{rank}"
        if order.exists():
            fault = order.read_text()
            order.unlink()
            time.sleep(1e6 * (fault == "hang"))
            raise ValueError("a bad batch")
        time.sleep(0 if (board / "hurry").exists() else 0.25)
        return {"loss": (self.layers(x) - x.sum(1, keepdim=True)).square().mean()}


def with_ddp() -> bool:
    """All ranks have the same batch, so that one rank gives the same weights as two."""
    distributed.init_process_group("gloo")
    optimizer, path, done = torch.optim.Adam(network.parameters()), board / "checkpoint", 0
    if path.exists():
        weights, moments, done = torch.load(path)
        network.load_state_dict(weights)
        optimizer.load_state_dict(moments)
    model = torch.nn.parallel.DistributedDataParallel(network)
    for step in range(done + 1, steps + 1):
        optimizer.zero_grad()
        model(samples[step % 64 * 8 :][:8])["loss"].backward()
        optimizer.step()
        note("step", step, began)
        print("step", step)
        is_asked = torch.tensor(len(signals))
        distributed.all_reduce(is_asked)
        if rank == 0 and (is_asked or step % EVERY == 0):
            torch.save((network.state_dict(), optimizer.state_dict(), step), board / "draft.pt")
            (board / "draft.pt").replace(path)
            print("saved", step)
        if is_asked:
            break
    distributed.destroy_process_group()
    return not is_asked


def with_trainer() -> bool:
    os.environ["ACCELERATE_TORCH_DEVICE"] = "cpu"
    from transformers import Trainer, TrainerCallback, TrainingArguments

    class Notes(TrainerCallback):
        def on_optimizer_step(self, args, state, control, **_):
            note("step", state.global_step + 1, began)

        def on_step_end(self, args, state, control, **_):
            if kind == "trainer" and trainer.accelerator.reduce(torch.tensor(len(signals), device=args.device)):
                control.should_save = control.should_training_stop = True

    arguments = TrainingArguments(
        board, max_steps=steps, save_steps=EVERY, use_cpu=True, enable_jit_checkpoint=kind == "jit"
    )
    trainer = Trainer(network, arguments, train_dataset=[{"x": each} for each in samples], callbacks=[Notes()])
    whole = (each.parent for each in board.glob("checkpoint-*/trainer_state.json"))
    trainer.train(resume_from_checkpoint=max(whole, key=lambda each: int(each.name.split("-")[1]), default=None))
    return trainer.state.global_step >= steps


torch.set_num_threads(1)
torch.manual_seed(0)
network, samples = Network(), torch.randn(512, 16)
if with_ddp() if kind == "ddp" else with_trainer():
    note(
        "weights",
        hashlib.sha256(b"".join(each.detach().numpy().tobytes() for each in network.parameters())).hexdigest(),
    )
