"""A request that did not succeed."""

import json


class ApiError(Exception):
    def __init__(self, status: int | None, message: str, retry_after: float | None = None) -> None:
        """`status` is None if no answer came."""
        super().__init__(message)
        self.status = status
        self.message = message
        self.retry_after = retry_after
        self.fields: list[tuple[str, str]] = []  # of an invalid object: each field's path, and its fault

    @classmethod
    def from_response(cls, status: int, body: bytes, retry_after: str | None = None) -> "ApiError":
        fields = []
        try:
            answer = json.loads(body)
            message = str(answer["message"])
            fields = [(each.get("field", ""), each["message"]) for each in answer.get("details", {}).get("causes", ())]
        except (ValueError, KeyError, TypeError, AttributeError):
            message = f"HTTP {status} {body[:200].decode(errors='replace')}".strip()
        error = cls(status, message, float(retry_after) if retry_after and retry_after.isdigit() else None)
        error.fields = fields
        return error

    @classmethod
    def unanswered(cls, host: str, cause: object) -> "ApiError":
        return cls(None, f"no answer from the API server at {host}: {str(cause) or 'timed out'}")

    @property
    def may_have_happened(self) -> bool:
        return self.status is None or self.status >= 500

    @property
    def may_pass(self) -> bool:
        return self.may_have_happened or self.status == 429
