"""Logs on stderr: as JSON, for a console, or in klog's form."""

import json
import logging
import sys

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from framework_controller import klog

FORMATS = ("json", "console", "klog")
LEVELS = ("debug", "info", "warning", "error")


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
        renderers = [lambda _logger, _method, fields: klog.line(program, fields)]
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
