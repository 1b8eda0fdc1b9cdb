"""`--logs`, `--metric`, `--best` and `--notify`."""

import re

from framework_controller.api import names, patterns
from framework_controller.api.spec import MAX_METRICS, Occasion
from framework_controller.checks.problem import suggestion
from framework_controller.documents.manifest import Json
from framework_controller.errors import UserError
from framework_controller.submission.request import Request

_DIRECTIONS = {
    "min": "loss|err|error|perplexity|ppl|wer|cer|mse|mae|rmse|nll|bpb|fid",
    "max": "acc|accuracy|f1|auc|auroc|precision|recall|bleu|rouge[0-9l]*|reward|iou|miou|dice|psnr",
}


def spec(request: Request) -> Json:
    logs = {"logs": {"claim": request.logs} if request.logs else {}} if request.logs is not None else {}
    figures = {"metrics": _metrics(request)} if request.metric else {}
    return logs | figures | ({"notify": _notify(request.notify)} if request.notify else {})


def goal(request: Request) -> str | None:
    """What makes a trial the best, as in min:eval_loss. Unless it is given, the name must make it plain."""
    metrics = _metrics(request)
    if request.best:
        direction, _, name = request.best.partition(":")
        if direction.lower() not in _DIRECTIONS or name not in metrics:
            raise UserError(f"--best {request.best!r} must be min:NAME or max:NAME, with the name of a --metric")
        return f"{direction.lower()}:{name}"
    held_out_first = sorted(metrics, key=lambda name: not re.match("eval|val|test|dev", name.lower()))
    goals = (
        f"{direction}:{name}"
        for name in held_out_first
        for word in reversed(re.findall("[a-z0-9]+", name.lower()))
        for direction, words in _DIRECTIONS.items()
        if re.fullmatch(words, word)
    )
    return next(goals, None)


def _metrics(request: Request) -> dict[str, str]:
    metrics = {name.strip(): pattern for name, _, pattern in (each.partition("=") for each in request.metric)}
    for name, pattern in metrics.items():
        if problem := patterns.problem_of_metric(name, pattern):
            raise UserError(f"--metric {name[:70]!r} {problem}")
    if len(metrics) > MAX_METRICS:
        raise UserError(f"--metric names {len(metrics)} figures, and the limit is {MAX_METRICS}")
    return metrics


def _notify(text: str) -> Json:
    name, _, listed = (each.strip() for each in text.partition(":"))
    if not re.fullmatch(names.NAME_PATTERN, name) or listed.startswith("//"):
        raise UserError("--notify takes no address, but the name of a destination in the controller's config")
    known, when = [each.value for each in Occasion], [each.strip().title() for each in listed.split(",") if each]
    if stray := next((each for each in when if each not in known), None):
        raise UserError(f"--notify knows of {', '.join(known)}, and not of {stray[:40]!r}{suggestion(stray, known)}")
    return {"to": name} | ({"when": list(dict.fromkeys(when))} if when else {})
