"""The one kind of error that the programs show as a single line, without a traceback."""


class UserError(Exception):
    """Something that the user can mend; the message names the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.split()))
