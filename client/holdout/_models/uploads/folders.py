"""The files of a seal or a split, among which a folder of images or audio may be of any size."""

import os
import tempfile
import zipfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from holdout._client.errors import HoldoutError, InvalidFile
from holdout._client.files import local_path
from holdout._client.folders import pack_folder
from holdout._client.http import Connection
from holdout._client.replies import Json
from holdout._client.requests import File, as_json
from holdout._client.uploads import Uploads
from holdout._models.libraries import is_a
from holdout._models.uploads import as_upload
from holdout._models.uploads.columns import columns_of
from holdout.protocol.media import is_media

# A larger archive goes ahead as an upload, which resumes, and which the vault never holds whole.
INLINE_BYTES = 2**24

_BATCH_ROWS = 100
_PARQUET_FOOTER_BYTES = 2**22


class Sealing(ExitStack):
    """One request. Its uploads outlast a refusal, so that an answer need not send them again."""

    def __init__(self, connection: Connection, name: str) -> None:
        super().__init__()
        self._connection, self._uploads = connection, Uploads(connection)
        self._upload_name, self._sent = f"for-{name}"[:200], set[str]()

    def file(self, data: Any) -> File:
        """Return what stands for `data` in the request."""
        if (archive := self._archive(data)) is None:
            return as_upload(data)
        if archive.stat().st_size <= INLINE_BYTES:
            return archive
        upload = self._uploads.add(archive, name=self._upload_name)
        if upload["name"] == self._upload_name:  # and no file that the caller keeps there anyway
            self._sent.add(upload["hash"])
        return f"upload:{upload['hash']}".encode()

    def send(self, path: str, settings: Json, files: list[tuple[str, File]]) -> Json:
        parts = [("settings", as_json(settings)), *files]
        is_long = any(isinstance(file, bytes) and file.startswith(b"upload:") for _, file in files)
        info = self._connection.request("POST", path, parts=parts, is_long=is_long)
        for digest in self._sent:  # They hold the test labels.
            with suppress(HoldoutError):
                self._uploads.delete(digest)
        return info

    def _archive(self, data: Any) -> Path | None:
        if media_columns(data):
            return _write_dataset(data, self._temporary("dataset.parquet"))
        if not isinstance(data, str | os.PathLike):
            return None
        path = local_path(os.fsdecode(data))
        if not os.path.isdir(path):  # noqa: PTH112
            return path if os.path.isfile(path) and _holds_media(path) else None  # noqa: PTH113
        with (packed := self._temporary("folder.zip")).open("wb") as file:
            if not pack_folder(path, file):
                raise InvalidFile(f"The folder {str(path)!r} holds no file. Check the path.")
        return packed

    def _temporary(self, name: str) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="holdout-")), name)


def _holds_media(path: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile), path.open("rb") as file:
        start = file.read(4)
        if start == b"PK\x03\x04":
            return any(map(is_media, zipfile.ZipFile(file).namelist()))
        if start == b"PAR1":  # Hugging Face lists its features there, as JSON.
            file.seek(max(0, path.stat().st_size - _PARQUET_FOOTER_BYTES))
            footer = file.read()
            return b'"_type": "Image"' in footer or b'"_type": "Audio"' in footer
    return False


def media_columns(data: Any) -> list[str]:
    """Return a Hugging Face Dataset's columns of images or audio."""
    features = data.features.items() if is_a(data, "datasets", "Dataset") else ()
    return [name for name, feature in features if is_a(feature, "datasets", "Image", "Audio")]


def content_of(cell: Json | None) -> bytes | None:
    """Return the file in a cell of such a column, which may only point to it."""
    if not cell or cell["bytes"] is not None or not cell["path"]:
        return cell["bytes"] if cell else None
    try:
        return Path(cell["path"]).read_bytes()
    except OSError as error:
        raise InvalidFile(f"Cannot read {cell['path']}: {error.strerror}.") from None


def _write_dataset(dataset: Any, path: Path) -> Path:
    import pyarrow as pa
    import pyarrow.parquet as pq

    media = media_columns(dataset)
    kind = pa.struct({"bytes": pa.large_binary(), "path": pa.string()})
    table = pa.table(columns_of(dataset))  # Its files stay where they are, mapped from the disk.
    schema = pa.schema(pa.field(f.name, kind) if f.name in media else f for f in table.schema)
    with pq.ParquetWriter(path, schema, use_dictionary=False, write_statistics=False) as writer:
        for start in range(0, len(table), _BATCH_ROWS):
            rows = table.slice(start, _BATCH_ROWS).combine_chunks()
            columns = dict(zip(rows.column_names, rows.columns, strict=True))
            for name in media:
                cells = columns[name].to_pylist()
                cells = [{"bytes": content_of(c), "path": c and c["path"]} for c in cells]
                columns[name] = pa.array(cells, kind)
            writer.write_table(pa.table(columns, schema))
    return path
