"""Hugging Face's Trainer on scikit-learn's digits. It saves on SIGUSR1 too, and resumes from --output."""

import argparse
import os
import signal
import time
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from transformers import Trainer, TrainerCallback, TrainingArguments, ViTConfig, ViTForImageClassification

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", required=True, help="a folder that all workers share")
parser.add_argument("--steps", type=int, default=300)
parser.add_argument("--lr", type=float, default=3e-3)
parser.add_argument("--hang-at", type=int, help="make the second worker hang after this step, in the first run")
flags, signals = parser.parse_args(), []
signal.signal(signal.SIGUSR1, lambda *_: signals.append(1))


class SaveWhenAsked(TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        if trainer.accelerator.reduce(torch.tensor(len(signals), device=args.device)):
            control.should_save = control.should_training_stop = True


class Hang(TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        if (state.global_step, args.process_index, os.environ.get("FC_RESTART_COUNT")) == (flags.hang_at, 1, "0"):
            time.sleep(3600)


def pretrained_model(arguments):
    """It stands in for one from the Hub, which the sandbox's pods cannot reach."""
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = ViTConfig(image_size=8, patch_size=4, num_channels=1, num_labels=10, **sizes)
    folder = f"{flags.output}/pretrained"
    with arguments.main_process_first(local=False):
        ViTForImageClassification(config).save_pretrained(folder)  # only the main process writes
    return ViTForImageClassification.from_pretrained(folder)


if not torch.cuda.is_available():  # Trainer cannot resume on the device "cpu:0", which Accelerate would choose
    os.environ["ACCELERATE_TORCH_DEVICE"] = "cpu"
digits = load_digits()
images = torch.tensor(digits.images / 16, dtype=torch.float32).unsqueeze(1)
samples = [{"pixel_values": image, "labels": int(label)} for image, label in zip(images, digits.target, strict=True)]
arguments = TrainingArguments(
    output_dir=flags.output,
    max_steps=flags.steps,
    per_device_train_batch_size=32,
    learning_rate=flags.lr,
    eval_strategy="steps",
    logging_steps=50,
    save_steps=50,
    use_cpu=not torch.cuda.is_available(),
)
trainer = Trainer(
    pretrained_model(arguments),
    arguments,
    train_dataset=samples[360:],
    eval_dataset=samples[:360],
    callbacks=[SaveWhenAsked(), Hang()],
)
# This file is written last. Trainer's own choice may be a folder that was only begun.
whole = (each.parent for each in Path(flags.output).glob("checkpoint-*/trainer_state.json"))
trainer.train(resume_from_checkpoint=max(whole, key=lambda each: int(each.name.split("-")[1]), default=None))
trainer.evaluate()
