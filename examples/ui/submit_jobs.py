"""Submit jobs in different states to a sandbox with 3 nodes of 8 GPUs. `./dev example ui` then shows them."""

from framework_controller.client import FrameworkClient, Job

TRAIN = "python /workspace/examples/ui/train.py"
OPTIONS = {"image": "localhost/sandbox/python", "progress_pattern": r"^step (\d+)", "grace": 2, "project": False}
client = FrameworkClient()


def submit(name: str, arguments: str = "", **options: object) -> Job:
    return client.submit("job", f"{TRAIN} {arguments}".split(), name=name, **OPTIONS, **options)


submit("rehearsal", "--rehearse", workers=4, gpus=2, time="3h", restart_in_place=True, hang_timeout=15, retry=5)
submit("finetune", workers=2, gpus=3, time="2h")
submit("baseline", workers=1, gpus=4, time="5h")
client.sweep("job", f"{TRAIN} --steps=40".split(), {"LR": [0.01, 0.1, 5]}, name="rate", gpus=1, time="10m", **OPTIONS)
client.suspend(submit("evaluate", gpus=1).name)
for running in ("rehearsal", "finetune", "baseline"):
    client.wait(running, "Admitted")
submit("pretrain", workers=2, gpus=8, time="12h")  # it does not fit, so nodes are reserved for it
submit("distill", workers=1, gpus=8, time="6h")
