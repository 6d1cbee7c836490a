"""The stable `code` of each problem document, and the HTTP status that it travels with."""

from enum import StrEnum


class Code(StrEnum):
    status: int

    def __new__(cls, value: str, status: int = 500) -> "Code":
        code = str.__new__(cls, value)
        code._value_ = value
        code.status = status
        return code

    UNAUTHENTICATED = "unauthenticated", 401
    NOT_ALLOWED = "not_allowed", 403
    NOT_FOUND = "not_found", 404
    WRONG_METHOD = "wrong_method", 405
    ALREADY_SCORED = "already_scored", 409
    BUDGET_SPENT = "budget_spent", 409
    CLOSED = "closed", 409
    CONFLICT = "conflict", 409
    LEAK_FOUND = "leak_found", 409
    ERASED = "erased", 410
    TOO_LARGE = "too_large", 413
    INVALID_FILE = "invalid_file", 422
    INVALID_PIPELINE = "invalid_pipeline", 422
    INVALID_REQUEST = "invalid_request", 422
    RATE_LIMITED = "rate_limited", 429
    DAMAGED = "damaged", 500
    INTERNAL = "internal", 500
    BUSY = "busy", 503
    UNAVAILABLE = "unavailable", 503
