"""Sending a folder of code and weights as a bundle, without its clutter and its secrets."""

import os
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from holdout._client.errors import InvalidFile
from holdout._client.files import StrPath, local_path
from holdout._client.folders import pack_folder
from holdout._client.http import Connection
from holdout._client.login import home
from holdout._client.uploads import Uploads
from holdout._views.text import clean
from holdout.protocol.bundles import CLUTTER, FOLDER_MARKS, SEARCHED_BYTES, SECRET_FILES
from holdout.protocol.wording import listing

_OTHER_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".7z", ".rar")
_CLUTTER, _SECRET = (re.compile(names, re.IGNORECASE) for names in (CLUTTER, SECRET_FILES))


def upload_bundle(
    connection: Connection, path: StrPath, *, name: str | None = None, quiet: bool = False
) -> str:
    """Upload a folder, a zip or one file, unless the vault has it, and return its digest."""
    source, uploads = local_path(path).absolute(), Uploads(connection)
    if not source.exists():
        raise InvalidFile(f"There is no folder or file {str(path)[:200]!r}. Check the path.")
    if source.is_file() and source.name.lower().endswith(_OTHER_ARCHIVES):
        message = f"A runner opens only zip files. Unpack {source.name}, and give its folder."
        raise InvalidFile(message, cause="not_a_zip")
    if source.is_file() and source.suffix.lower() == ".zip":
        return str(uploads.add(source)["hash"])
    with TemporaryDirectory(prefix="holdout-") as temporary:
        archive = Path(temporary) / "bundle.zip"
        left_out = pack(source, archive, token=connection.token)
        if left_out and not quiet:
            print(clean(f"Left out of the bundle: {listing(left_out, most=12)}."), file=sys.stderr)
        return str(uploads.add(archive, name=name or f"{source.resolve().name[:100]}.zip")["hash"])


def pack(source: Path, archive: Path, *, token: str = "") -> list[str]:
    """Write a folder, or one file, into a zip. Return the names that were left out.

    A file that holds `token` among other text is refused.
    """
    left_out, is_folder = [], source.is_dir()
    private = (Path(os.path.realpath(home())), archive.resolve())

    def leaves_out(name: str, real: Path) -> bool:
        if not is_folder and name != source.name:
            return True
        if real in private or _is_unwanted(name, real) or _is_token_file(name, real, token):
            left_out.append(f"{name}/" if real.is_dir() else name)
            return True
        return False

    with archive.open("wb") as file:
        count = pack_folder(source if is_folder else source.parent, file, leaves_out)
    if not count:
        raise InvalidFile(f"{source} has no file to run.", cause="empty_bundle")
    return sorted(left_out)


def _is_unwanted(name: str, real: Path) -> bool:
    last = name.rpartition("/")[2]
    if _CLUTTER.fullmatch(last):
        return True
    if real.is_dir():
        return real.name in (".ssh", ".aws") or any((real / mark).exists() for mark in FOLDER_MARKS)
    return bool(_SECRET.fullmatch(last) or _SECRET.fullmatch(real.name))


def _is_token_file(name: str, real: Path, token: str) -> bool:
    if not (token and real.is_file()):
        return False
    with real.open("rb") as file:
        start = file.read(SEARCHED_BYTES).strip()
    if token.encode() in start and len(start) > len(token):
        raise InvalidFile(
            f"{name} holds your token, and others can read a bundle. Take it out: a job has no "
            "network.",
            cause="token_in_bundle",
        )
    return start == token.encode()
