"""The server's own log: a line of JSON on standard error for each request, warning and error."""

import logging
import traceback
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from holdout_service.runtime import request_id


class _Formatter(JsonFormatter):
    def formatException(self, ei: Any) -> str:  # noqa: N802
        """Return the traceback and type, without the message: libraries quote values in it."""
        kind, _, trace = ei
        return "".join([*traceback.format_tb(trace), getattr(kind, "__name__", "")])

    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        log_data.pop("color_message", None)  # uvicorn's, for a terminal
        return log_data | {"request_id": request_id.get()}


def logging_config(level: str = "warning") -> dict[str, Any]:
    """Return a `dictConfig`. `level` is for the vault's own lines; libraries only warn."""
    lines = {
        "()": _Formatter,
        "fmt": "%(levelname)s %(message)s",
        "rename_fields": {"levelname": "level"},
        "timestamp": "time",
    }
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"lines": lines},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "lines"}},
        "root": {"level": logging.WARNING, "handlers": ["stderr"]},
        "loggers": {
            "holdout": {"level": level.upper()},
            "python_multipart": {"level": logging.CRITICAL},  # it quotes bytes of an upload
        },
    }
