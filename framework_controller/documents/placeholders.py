"""Recognise a file that was meant for Helm, envsubst or an editor first."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_HELM = re.compile(r"\{\{(?:[^{}\n]{0,80}?\.(?:Values|Release|Chart)\b|-? *include \")[^{}\n]{0,80}(?:\}\})?")
_TEMPLATE = re.compile(r"\{\{(?! *FC_)[^{}\n]{1,80}\}\}|\{%[^{}\n]{1,80}%\}")
_VARIABLE = re.compile(r"\$(?:\{[A-Za-z_][^{}\n]{0,80}\}|\([A-Za-z_]\w{0,80}\)|[A-Za-z_]\w{0,80})")
_BLANK = re.compile(r"<{1,2}[\w -]{1,80}>{1,2}")
# What YAML trips over: a variable that has a line to itself, or whose braces stand within a list or a map.
_STRAY_VARIABLE = re.compile(r"\s*\$\{?[A-Za-z_]\w*\}?\s*$|[^\"'#\[{]*[\[{][^\"'#]*\$\{[A-Za-z_]")
_IS_HELM = "this is a Helm template; pass it through `helm template` first"
_LINES_LOOKED_AT = 3  # YAML may notice only a line or two later
_LONGEST_LINE = 1000

# A shell, the kubelet or the program itself may fill these in.
_FREE_TEXT = frozenset(
    ("command", "args", "annotations", "subPathExpr", "description", "progressPattern", "checkpointPattern", "status")
)
_FREE_VALUES = ("env", "httpHeaders")
# No cluster can use these with a $ or a brace in them.
_STRICT_KEYS = frozenset(
    (
        *("name", "namespace", "generateName", "image", "imagePullPolicy", "claimName", "secretName", "queue"),
        *("serviceAccountName", "priorityClassName", "schedulerName", "runtimeClassName", "hostname", "subdomain"),
        *("taskNumber", "containerPort", "sizeLimit"),
    )
)
_STRICT_PARENTS = frozenset(("labels", "nodeSelector", "matchLabels", "limits", "requests"))


class Unfilled(NamedTuple):
    path: tuple[str | int, ...]
    text: str
    is_fatal: bool


def describe(value: str) -> str | None:
    """The rest of a sentence that begins with the field."""
    if match := _HELM.search(value):
        return f"has {match[0]}, so {_IS_HELM}"
    if match := _TEMPLATE.search(value):
        return f"has {match[0]}, so this is a template, as for Helm or Jinja; render it first"
    if match := _VARIABLE.search(value):
        return f"has the unfilled variable {match[0]}; write its value, or pass the file through `envsubst` first"
    return None


def behind_error(text: str, line: int) -> str | None:
    """Why YAML gave up at that line, if it was a placeholder."""
    if "{{" not in text and "{%" not in text and "$" not in text:
        return None
    first = max(line - _LINES_LOOKED_AT, 0)
    before = re.match(rf"(?:[^\n]*+\n){{{first}}}+", text)
    lines = text[before.end() if before else len(text) :].split("\n", _LINES_LOOKED_AT)[: line - first]
    for number, content in enumerate((each[:_LONGEST_LINE] for each in lines), first + 1):
        bare = re.sub(r"""(^|\s)#.*|"[^"]*"|'[^']*'""", "", content)
        if _HELM.search(content) or _TEMPLATE.search(bare) or _STRAY_VARIABLE.match(content):
            if "{{" in content and any(each in text for each in (".Values.", ".Release.")):
                return f"line {number}: {_IS_HELM}"
            return f"line {number}: it {describe(content)}"
    return None


def find(value: Any, path: tuple[str | int, ...] = (), is_free: bool = False) -> Iterator[Unfilled]:
    """In an object that could be read."""
    if isinstance(value, dict):
        for key, item in value.items():
            is_value = key == "value" and len(path) > 1 and path[-2] in _FREE_VALUES
            if key != "managedFields":
                yield from find(item, (*path, key), is_free or is_value or key in _FREE_TEXT)
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from find(item, (*path, position), is_free)
    elif isinstance(value, str):
        if (not is_free or _HELM.search(value)) and (text := describe(value)):
            is_strict = path[-1] in _STRICT_KEYS or not _STRICT_PARENTS.isdisjoint(path[-2:-1])
            yield Unfilled(path, text, is_strict and not is_free)
        elif path[-1] == "image" and (match := _BLANK.search(value)):
            yield Unfilled(path, f"has the blank {match[0]}; fill it in", is_fatal=False)
