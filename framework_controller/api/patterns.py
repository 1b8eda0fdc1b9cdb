"""A pattern is RE2 to its author and Python's `re` to the agent, so it must mean the same to both."""

import functools
import re
import warnings
from collections.abc import Sequence

import re2

from framework_controller.agent import series
from framework_controller.api.spec import METRIC_NAME

# Each escape is taken whole, so that an escaped bracket or brace is not mistaken for one of the others.
_TOKENS = re.compile(r"\\x\{|\\.|\[:\^?[a-z]+:\]|\{,\d*\}|\(\?<|\(\?[imsU-]*[U)]", re.DOTALL)
_ONLY_RE2 = (r"\p", r"\P", r"\Q", r"\C", r"\z", r"\x{")


@functools.lru_cache(maxsize=256)
def problem(pattern: str) -> str | None:
    """Continues "the pattern ..."."""
    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except re2.error as error:
        return f"is not RE2: {error.args[0].decode(errors='replace')}"
    for token in _TOKENS.finditer(pattern):
        is_leading_flag = token.start() == 0 and re.fullmatch(r"\(\?[ims]+\)", token[0])
        if token[0] in _ONLY_RE2 or not (token[0].startswith("\\") or is_leading_flag):
            return f"has {token[0]}, which is outside the part of RE2 that the agent reads"
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern, re.ASCII)
    except (re.error, RecursionError) as error:
        return f"is outside the part of RE2 that the agent reads: {error}"
    return None


def problem_of_metric(name: str, pattern: str | None) -> str | None:
    """Continues "the metric ..."."""
    if not re.fullmatch(METRIC_NAME, name):
        return "needs a name of at most 63 letters, digits and _ . / @ -, which begins with a letter or _"
    if pattern and (found := problem(pattern)):
        return f"has a pattern that {found}"
    return "has a pattern with no group for the number" if pattern and not re2.compile(pattern).groups else None


def last_figure(name: str, pattern: str | None, lines: Sequence[str]) -> float | None:
    """As the agent would read it, but in linear time."""
    if problem_of_metric(name, pattern):
        return None
    search = (re2.compile(pattern) if pattern else re.compile(series.usual_pattern(name), re.ASCII)).search
    values = (series.number(next(filter(None, found.groups()), None)) for found in map(search, lines[::-1]) if found)
    return next((each for each in values if each is not None), None)
