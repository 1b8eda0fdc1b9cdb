"""A request that did not succeed."""

import json


class ApiError(Exception):
    def __init__(self, status: int | None, message: str, retry_after: float | None = None) -> None:
        """`status` is None if no answer came."""
        super().__init__(message)
        self.status = status
        self.message = message
        self.retry_after = retry_after

    @classmethod
    def from_response(cls, status: int, body: bytes, retry_after: str | None = None) -> "ApiError":
        try:
            message = str(json.loads(body)["message"])
        except (ValueError, KeyError, TypeError):
            message = f"HTTP {status} {body[:200].decode(errors='replace')}".strip()
        return cls(status, message, float(retry_after) if retry_after and retry_after.isdigit() else None)

    @classmethod
    def unanswered(cls, host: str, cause: object) -> "ApiError":
        return cls(None, f"no answer from the API server at {host}: {str(cause) or 'timed out'}")

    @property
    def may_have_happened(self) -> bool:
        return self.status is None or self.status >= 500

    @property
    def may_pass(self) -> bool:
        return self.may_have_happened or self.status == 429
