"""The `holdout` command: a thin layer over the client, with no rule of its own."""

import errno
import io
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import typer

from holdout._client.errors import HoldoutError
from holdout.cli.app import build
from holdout.cli.connection import opened
from holdout.cli.replies import Reply, Status, failure, misuse, refusal

__all__ = ["main"]

_INTERRUPTED = (
    "Interrupted. A request that was already sent may have taken effect; "
    "repeating a seal, a freeze or a submit is safe."
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    # Taken out before parsing, so that a usage error is JSON too.
    end = words.index("--") if "--" in words else len(words)
    as_json = "--json" in words[:end]
    words[:end] = [word for word in words[:end] if word != "--json"]
    for stream in ("stdin", "stdout", "stderr"):
        if getattr(sys, stream) is None:  # closed by the shell
            setattr(sys, stream, Path(os.devnull).open("r+"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

    with opened:
        reply = _attempt(lambda: _run(words, as_json=as_json))
        # Printing fetches a long list's pages, so it can fail too.
        if reply and (late := _attempt(lambda: _print(reply, as_json=as_json))):
            _attempt(lambda: _print(late, as_json=as_json))
            return late.status
    return reply.status if reply else Status.DONE


def _run(words: list[str], *, as_json: bool) -> Reply | None:
    app = build(words, helps_when_bare=not as_json)
    answer = app.main(words, "holdout", standalone_mode=False)
    if answer == Status.INTERRUPTED:
        raise KeyboardInterrupt
    return answer if isinstance(answer, Reply) else None


def _print(reply: Reply, *, as_json: bool) -> None:
    try:
        reply.print(as_json=as_json)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC):
            raise
        # Python flushes again as it exits, and would fail in the same way.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.ENOSPC:
            raise


def _attempt(step: Callable[[], Reply | None]) -> Reply | None:
    try:
        return step()
    except HoldoutError as error:
        return refusal(error)
    except typer.TyperException as error:
        if not error.format_message():  # a group without a command has printed its help
            return Reply({}, [], Status.USAGE)
        return misuse(error)
    except (KeyboardInterrupt, typer.Abort):
        return failure("interrupted", _INTERRUPTED, Status.INTERRUPTED)
    except OSError as error:
        place = f"Cannot use {error.filename}" if error.filename else "Cannot go on"
        return failure("system_error", f"{place}: {error.strerror or error}.")
    except UnicodeEncodeError:
        message = "An argument is not UTF-8 text. Check the terminal's encoding, and type it again."
        return failure("usage", message, Status.USAGE)
    except Exception as error:
        if os.environ.get("HOLDOUT_DEBUG"):
            raise
        return failure(
            "unexpected",
            f"The command failed unexpectedly ({type(error).__name__}). Check that it is as new "
            "as the vault. With HOLDOUT_DEBUG=1 it shows where.",
        )
