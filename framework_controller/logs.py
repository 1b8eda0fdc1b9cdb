"""Logs on stderr: as JSON, for a console, or in klog's form, which OpenPAI reads its job history from."""

import json
import logging
import os
import sys
from datetime import UTC, datetime

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

FORMATS = ("json", "console", "klog")
LEVELS = ("debug", "info", "warning", "error")

_KLOG_SEVERITY = {"warning": "W", "error": "E", "critical": "F"}


def configure(program: str, log_format: str | None = None, level: str = "info") -> None:
    """Without a format, a terminal gets console and anything else klog."""
    log_format = log_format or ("console" if sys.stderr.isatty() else "klog")
    renderers: list[Processor]
    if log_format == "json":
        renderers = [structlog.processors.TimeStamper(fmt="iso"), _render_json]
    elif log_format == "console":
        console = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty())
        renderers = [structlog.processors.TimeStamper(fmt="%H:%M:%S", utc=False), console]
    else:
        renderers = [lambda _logger, _method, fields: _render_klog(program, fields)]
    processors: list[Processor] = [structlog.processors.add_log_level, structlog.processors.format_exc_info, *renderers]
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    # Libraries log through the standard module.
    handler = logging.StreamHandler()
    last: list[Processor] = [structlog.stdlib.ProcessorFormatter.remove_processors_meta, *processors]
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processors=last))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)


def _render_json(_logger: WrappedLogger, _method: str, fields: EventDict) -> str:
    snapshot = fields.pop("snapshot", None)  # already JSON
    line = json.dumps(fields, default=str)
    return f'{line[:-1]}, "snapshot": {snapshot}}}' if snapshot else line


def _render_klog(program: str, fields: EventDict) -> str:
    severity = _KLOG_SEVERITY.get(fields.pop("level"), "I")
    text = str(fields.pop("event")).replace("\n", " ")
    tail = f": {fields.pop('trigger')}: ObjectSnapshot: {fields.pop('snapshot')}" if "snapshot" in fields else ""
    # Values may hold users' text, which must not pass for a snapshot.
    pairs = "".join(f" {key}={json.dumps(value, default=str)}" for key, value in fields.items())
    pairs = pairs.replace(": ObjectSnapshot: ", ": ObjectSnapshot\\u003a ")
    return f"{severity}{datetime.now(UTC):%m%d %H:%M:%S.%f} {os.getpid():7} {program}.py:1] {text}{pairs}{tail}"
