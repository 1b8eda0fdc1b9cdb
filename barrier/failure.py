"""How the barrier fails. The exit codes are ones that the controller classifies."""

OTHER = 1
TIMED_OUT = 201  # Transient with Conflict: the gang gives its resources back, and tries again later
PERMANENT = 210


class Failure(Exception):
    def __init__(self, exit_code: int, message: str) -> None:
        super().__init__(message)
        self.exit_code = exit_code
