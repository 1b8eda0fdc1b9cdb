"""A request that did not succeed, and the one place that tells such errors apart.

It goes by the status code, `reason` and `details`. Where Kubernetes gives two faults the same of all three, only the
message is left, and a comment says so.
"""

import json
import re
from typing import Any

_NO_CREDENTIALS = "NoCredentials"
_MOST_THROTTLED_TRIES = 10


class ReplyTooLong(Exception):
    """It passed the limit that the caller set, and was not read to its end."""


class ApiError(Exception):
    def __init__(self, status: int | None, message: str, retry_after: float | None = None, *, reason: str = "") -> None:
        """`status` is None if no answer came."""
        super().__init__(message)
        self.status = status
        self.message = message
        self.retry_after = retry_after
        self.reason = reason
        self.fields: list[tuple[str, str]] = []  # of an invalid object: each field's path, and its fault
        self._details: dict[str, Any] = {}

    @classmethod
    def from_response(cls, status: int, body: bytes, retry_after: str | None = None) -> "ApiError":
        wait = float(retry_after) if retry_after and retry_after.isdigit() else None
        try:
            answer = json.loads(body)
            error = cls(status, str(answer["message"]), wait, reason=str(answer.get("reason", "")))
            error._details = answer.get("details") or {}
            error.fields = [(each.get("field", ""), each["message"]) for each in error._details.get("causes", ())]
        except (ValueError, KeyError, TypeError, AttributeError):
            return cls(status, f"HTTP {status} {body[:200].decode(errors='replace')}".strip(), wait)
        return error

    @classmethod
    def unanswered(cls, host: str, cause: object) -> "ApiError":
        text = f"no answer from the API server at {host}: {_in_words(cause)}"
        return cls(None, re.sub(r"://[^/\s]*@", "://", text))  # without a proxy's password

    @classmethod
    def no_credentials(cls, cause: object) -> "ApiError":
        """The request was not sent."""
        return cls(401, str(cause), reason=_NO_CREDENTIALS)

    @property
    def lacks_credentials(self) -> bool:
        return self.reason == _NO_CREDENTIALS

    def pause_before_repeat(self, tries: int) -> float | None:
        """For a request that was turned away before it was carried out, which makes any request safe to repeat."""
        if self.status == 429 and tries < _MOST_THROTTLED_TRIES:
            return 1 if self.retry_after is None else self.retry_after
        return 0 if self.status == 401 and tries == 1 and not self.lacks_credentials else None  # with new credentials

    @property
    def may_have_happened(self) -> bool:
        return self.status is None or self.status >= 500

    @property
    def may_pass(self) -> bool:
        return self.may_have_happened or self.status == 429 or self.is_conflict

    @property
    def is_rejection(self) -> bool:
        """The server understood the request, and said no."""
        return self.status in (400, 403, 413, 422)

    @property
    def is_name_taken(self) -> bool:
        return self.reason == "AlreadyExists"

    @property
    def is_conflict(self) -> bool:
        """Another write came first: to the object, or to the usage of a ResourceQuota that covers it."""
        return self.status == 409 and not self.is_name_taken

    @property
    def is_other_uid(self) -> bool:
        """The name now belongs to another object. Only the message tells this from other conflicts."""
        return self.is_conflict and "UID" in self.message

    @property
    def is_missing_namespace(self) -> bool:
        return self.status == 404 and self._details.get("kind") == "namespaces"

    @property
    def is_missing_resource(self) -> bool:
        """The server has no such kind of object at all, so its answer names none."""
        return self.status == 404 and not self._details.get("name")

    @property
    def is_missing_object(self) -> bool:
        return self.status == 404 and not self.is_missing_resource

    @property
    def is_namespace_ending(self) -> bool:
        return any(each.get("reason") == "NamespaceTerminating" for each in self._details.get("causes", ()))

    # Admission and authorization answer 403 Forbidden for all of these, so they go by the message.

    @property
    def is_over_quota(self) -> bool:
        """Also while the usage of a new quota has not been counted yet."""
        return self.is_rejection and ("exceeded quota" in self.message or "status unknown for quota" in self.message)

    @property
    def is_missing_account(self) -> bool:
        return self.status == 403 and "error looking up service account" in self.message

    @property
    def missing_permission(self) -> tuple[str, str] | None:
        """The user, and the verb that it lacks."""
        found = re.search(r'User "([^"]+)" cannot (\w+)', self.message) if self.status == 403 else None
        return (found[1], found[2]) if found else None

    # And so it is with 400 BadRequest and 422 Invalid.

    @property
    def is_invalid_object(self) -> bool:
        """It is too large, breaks a rule of its kind, or has a field of the wrong type."""
        return self.status in (413, 422) or (self.status == 400 and "cannot be handled as a" in self.message)

    @property
    def is_body_lost(self) -> bool:
        """The request's body did not arrive whole."""
        return self.is_rejection and "object provided is unrecognized" in self.message

    @property
    def is_failed_patch_test(self) -> bool:
        return self.status == 422 and "the server rejected our request" in self.message


def _in_words(cause: object) -> str:
    """The libraries wrap what the system said, and their own texts name their classes and objects."""
    inner = cause
    while isinstance(inner, BaseException):
        if isinstance(inner, TimeoutError):
            return "timed out"
        if said := getattr(inner, "verify_message", None):
            return f"certificate verify failed: {said}"
        if isinstance(inner, ConnectionRefusedError | ConnectionResetError):
            return f"Connection {'refused' if isinstance(inner, ConnectionRefusedError) else 'reset'}"
        deeper = inner.__cause__ or next((each for each in inner.args if isinstance(each, BaseException)), None)
        if deeper is None:
            break
        inner = deeper
    text = re.sub(r"^\[\w+[^]]*\] | \(_ssl\.c:\d+\)", "", str(inner))
    return "the connection broke off" if re.search(r"<\w|\w\(", text) else text or "timed out"
