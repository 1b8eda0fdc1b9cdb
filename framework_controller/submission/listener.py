"""What a submit tells while it works."""

import logging

_log = logging.getLogger("framework_controller")


class Listener:
    """The SDK's. The CLI has one that prints."""

    def note(self, text: str) -> None:
        _log.info("%s", _valid(text))

    def warn(self, text: str) -> None:
        _log.warning("%s", _valid(text))

    def progress(self, doing: str, done: int, total: int) -> None:
        """In bytes."""


def _valid(text: str) -> str:
    """A file's name may be any bytes, which a log handler could not write."""
    return text.encode(errors="backslashreplace").decode()


def size_in_words(size: int) -> str:
    for unit, factor in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= factor:
            return f"{size / factor:.1f}".removesuffix(".0") + f" {unit}"
    return f"{size} B"
