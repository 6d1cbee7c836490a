"""Keeping predictions that the vault could not be reached for, with the command that sends them."""

import hashlib
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from holdout._client.errors import Unreachable
from holdout._client.files import save_file
from holdout._client.replies import Json
from holdout._client.requests import File, given
from holdout.protocol import shell
from holdout.protocol.options import Option, as_flag

_FOLDER = "holdout-unsent"
_SUFFIXES = {b"PAR1": ".parquet", b"\x93NUMPY": ".npy", b"[": ".json", b"{": ".json"}


def keep_unsent(
    error: Unreachable,
    url: str,
    test_set: str,
    spec: str | Json,
    files: Sequence[File],
    options: Mapping[str, Any],
) -> Unreachable:
    """Save the predictions, and return the error to raise, which has the command to send them.

    `spec` is a reference, or a freeze that is still to be sent.
    """
    commands = []
    try:
        paths = [file.absolute() if isinstance(file, Path) else save_unsent(file) for file in files]
        if not isinstance(spec, str):
            pipeline, freeze_options = _save_pipeline(spec)
            commands.append(_command_line(url, ["freeze", test_set, pipeline], freeze_options))
            spec = str(pipeline)
    except OSError as failure:
        return Unreachable(
            f"{error} The predictions could not be saved either ({failure.strerror}).",
            error.document,
        )
    flags = [("spec", spec), *options.items()]
    commands.append(_command_line(url, ["submit", test_set, *paths], flags))
    command = "; ".join(commands)  # Windows PowerShell has no &&, and an unfrozen spec is refused.

    advice = f"The predictions are kept. To send them later, run:\n{command}"
    if paths != [file.absolute() for file in files if isinstance(file, Path)]:
        # A script may catch the error, and whoever reads its output must still find the files.
        print(f"holdout: the vault cannot be reached. {advice}", file=sys.stderr)
    return Unreachable(f"{error}\n{advice}", error.document | {"command": command})


def _save_pipeline(freeze: Json) -> tuple[Path, list[tuple[str, Any]]]:
    """Save a freeze's pipeline, and return its path with the options of `holdout freeze`."""
    # `supersedes` is hashed, and the file has to name the same spec in both commands.
    content = freeze["pipeline"] | given(supersedes=freeze.get("supersedes"))
    pipeline = save_unsent(json.dumps(content, indent=2).encode(), "pipeline")
    named = ("name", "note", "trials", "reason")
    scores = freeze.get("dev_scores", {}).items()
    return pipeline, [
        *((name, freeze.get(name)) for name in named),
        *(("dev_score", f"{metric}={value}") for metric, value in scores),
    ]


def _command_line(url: str, words: Sequence[object], options: Sequence[tuple[str, Any]]) -> str:
    flags = [
        as_flag(Option(name, True)) + ("" if value is True else f"={value}")
        for name, values in [*options, ("url", url)]
        for value in (values if isinstance(values, list | tuple) else [values])
        if value is not None and value is not False
    ]
    return shell.join(["holdout", *words, *flags])


def save_unsent(content: bytes, kind: str = "predictions") -> Path:
    """Save a file under a name made from its content, since several workers may race."""
    suffix = next((_SUFFIXES[start] for start in _SUFFIXES if content.startswith(start)), ".txt")
    path = Path.cwd() / _FOLDER / f"{kind}-{hashlib.sha256(content).hexdigest()[:12]}{suffix}"
    return save_file(path, content)
