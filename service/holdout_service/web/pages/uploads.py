"""A large file, which the page's script sends a few chunks at a time."""

from fastapi import Response
from fastapi.responses import JSONResponse

from holdout.protocol.actions import Action
from holdout_service.models import Request
from holdout_service.vault.core.uploads import FileHash
from holdout_service.vault.custody import uploads
from holdout_service.web.guard import CurrentVisit, page_router
from holdout_service.web.rendering import HEADERS

router = page_router("/uploads")


class _Piece(Request):
    offset: int = 0


@router.post("", name=Action.BEGIN_UPLOAD)
def begin_upload(visit: CurrentVisit) -> Response:
    request = visit.form.read(uploads.UploadRequest, chunks=visit.form.listed("chunks"))
    return _progress(uploads.begin(visit.caller, request))


@router.post("/{file_hash}/content", name=Action.UPLOAD)
def send_chunks(visit: CurrentVisit, file_hash: FileHash) -> Response:
    rest, offset = memoryview(visit.form.file("content")), visit.form.read(_Piece).offset
    receiver = uploads.receive(visit.caller, file_hash, max(offset, 0))
    receiver.require_within_file(len(rest))
    while rest:
        chunk, rest = rest[: receiver.wanted], rest[receiver.wanted :]
        receiver.store(chunk)
    return _progress(receiver.finish())


def _progress(upload: uploads.UploadInfo) -> Response:
    return JSONResponse({"hash": upload.hash, "received": upload.received}, headers=HEADERS)
