"""The files that a command reads and writes. What is wrong with one shows before any request."""

import errno
import json
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, overload

import typer

from holdout._client.errors import InvalidFile
from holdout._client.files import local_path
from holdout._models.uploads import as_upload
from holdout.cli.connection import opened


def upload(text: str) -> Path | bytes:
    """Return a file or a folder to send, or standard input for `-`. A missing one is refused."""
    if text == "-":
        return sys.stdin.buffer.read()
    return local_path(text) if os.path.isdir(local_path(text)) else as_upload(text)  # noqa: PTH112


def uploads(texts: list[str]) -> Any:
    """Return one file to send, or the list of its shards."""
    if len(texts) > 1 and "-" in texts:
        raise typer.BadParameter("standard input (-) cannot be one of several files.")
    if len(texts) == 1:
        return upload(texts[0])
    # The client tells shards from values by their being paths, and a pipe can be read only once.
    paths = {text: local_path(text) for text in texts}
    return [paths[text] if os.path.exists(paths[text]) else upload(text) for text in texts]  # noqa: PTH110


@overload
def spec_named(text: str) -> Path | str: ...
@overload
def spec_named(text: None) -> None: ...
def spec_named(text: str | None) -> Path | str | None:
    """Return the path if `text` is a pipeline file. A stray file named like a spec is not one."""
    if text is None:
        return None
    path = local_path(text)
    return path if looks_like_file(text) and os.path.exists(path) else text  # noqa: PTH110


def looks_like_file(spec: str) -> bool:
    return spec.lower().endswith((".json", ".yaml", ".yml", ".toml")) or os.sep in spec


def text_file(text: str) -> str:
    if isinstance(content := upload(text), Path) and content.is_dir():
        raise InvalidFile(f"{text} is a folder. Name a file.")
    content = content if isinstance(content, bytes) else content.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise InvalidFile(f"{text} is not UTF-8 text. Save it as UTF-8.") from None


def writable(text: str, *suffixes: str, flag: str = "--out", beside: Iterable[str] = ()) -> Path:
    """Return a path that can be written. The request after it may spend a look, so check first.

    `beside` are the files that the command reads, which must not be written over.
    """
    path = local_path(text)
    if os.path.isdir(path) or text.endswith(os.sep):  # noqa: PTH112
        raise typer.BadParameter(f"{text} is a folder. Name a file in it.", param_hint=flag)
    if suffixes and path.suffix.lower() not in suffixes:
        raise typer.BadParameter(f"end the name in {' or '.join(suffixes)}.", param_hint=flag)
    if os.path.realpath(path) in (os.path.realpath(local_path(file)) for file in beside):
        raise typer.BadParameter(f"{text} is read by this command. Name another.", param_hint=flag)
    for folder in reversed([parent for parent in path.parents if not os.path.lexists(parent)]):
        opened.callback(_remove_if_empty, folder)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        is_new = not os.path.lexists(path)
        if not path.is_fifo():
            path.open("ab").close()
        if is_new:
            path.unlink()
    except OSError as error:
        why = "a part of its path is a file" if error.errno == errno.EEXIST else error.strerror
        raise typer.BadParameter(f"cannot write {text}: {why}.", param_hint=flag) from None
    return path


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
