"""The caller's own files in the vault."""

from typing import Annotated

from rich import filesize

from holdout._client.replies import Json
from holdout._views.blocks import Table, Verbatim
from holdout._views.words import format_time
from holdout.cli.connection import connect
from holdout.cli.files import writable
from holdout.cli.options import argument, option, switch
from holdout.cli.replies import Reply

Upload = Annotated[str, argument("UPLOAD", "Its hash, the start of that, or its name.")]


def add_upload(
    file: Annotated[str, argument("FILE", "Any file, such as a model's weights.")],
    name: Annotated[str | None, option("--name", "TEXT", "Default: the file's.")] = None,
) -> Reply:
    """Keep a file in the vault, encrypted and for you alone, and show its hash.

    Only the bytes that the vault lacks are sent, so running it again resumes.

    holdout upload add weights.bin
    """
    upload = connect().uploads.add(file, name=name)
    return Reply(
        upload, [f"The vault has {_described(upload)}. Its hash:", Verbatim(upload["hash"])]
    )


def list_uploads() -> Reply:
    """List your files, and how much of your quota they take.

    holdout upload list
    """
    pages = list(connect()._connection.pages("/uploads"))
    uploads = [upload for page in pages for upload in page["items"]]
    columns = ["hash", "name", "size", "added", "stored"]
    rows = [_row(upload) for upload in uploads]
    used, quota = (filesize.decimal(pages[-1][key]) for key in ("used_bytes", "quota_bytes"))
    view = [Table(columns, rows) if rows else "You have no uploads.", f"Used: {used} of {quota}."]
    return Reply(pages[-1] | {"items": uploads}, view)


def download_upload(
    upload: Upload, out: Annotated[str, option("--out", "FILE", "Where to save it.")]
) -> Reply:
    """Fetch one of your files, and check its hash. Running it again resumes.

    holdout upload download weights.bin --out copy.bin
    """
    path = connect().uploads.download(upload, writable(out))
    return Reply({"path": str(path)}, [f"Wrote {path} ({filesize.decimal(path.stat().st_size)})."])


def delete_upload(
    upload: Upload,
    force: Annotated[bool, switch("--force", "Even if a frozen spec has yet to run it.")] = False,
) -> Reply:
    """Delete one of your files, whole or unfinished.

    holdout upload delete weights.bin
    """
    deleted = connect().uploads.delete(upload, force=force)
    return Reply(deleted, [f"Deleted {_described(deleted)}."])


def _described(upload: Json) -> str:
    return f"{upload['name']} ({filesize.decimal(upload['size'])})"


def _row(upload: Json) -> list[str]:
    state = "whole"
    if upload["expires_at"]:
        percent = 100 * upload["received"] // upload["size"]
        state = f"{percent}%, expires {format_time(upload['expires_at'])}"
    size, added = filesize.decimal(upload["size"]), format_time(upload["created_at"])
    return [upload["hash"][:12], upload["name"], size, added, state]
