"""What the server prints while it runs: warnings, and where errors arose."""

import logging
import traceback
from typing import Any


class _WithoutMessages(logging.Formatter):
    """Libraries quote the values at fault, and uvicorn logs whatever ends a streamed reply."""

    def formatException(self, ei: Any) -> str:  # noqa: N802
        kind, _, trace = ei
        return "".join([*traceback.format_tb(trace), getattr(kind, "__name__", "")])


LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"()": _WithoutMessages, "fmt": "%(asctime)s %(levelname)s %(message)s"}
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"level": "WARNING", "handlers": ["stderr"]},
}
