from fastapi import Response

from holdout.protocol.actions import Action
from holdout_service.api.bodies import Upload
from holdout_service.api.guard import CurrentUser, InQuery, guarded_router
from holdout_service.api.replies import (
    FILE_BODY,
    TABLE,
    TABLE_OR_ZIP,
    created,
    creates,
    form_body,
    table,
)
from holdout_service.api.throttling import SLOT
from holdout_service.vault.core.overview import Sealed
from holdout_service.vault.custody import downloads
from holdout_service.vault.custody.downloads import Format, FormatOrZip
from holdout_service.vault.sealing import split
from holdout_service.vault.sealing.settings import SplitSettings
from holdout_service.vault.submissions import leak_check

router = guarded_router("splits and leaks")


@router.post(
    "/splits",
    name=Action.SEAL,
    openapi_extra=form_body(SplitSettings, "data", "test", "example_inputs", "files"),
    **creates(Sealed),
)
def split_table(caller: CurrentUser, upload: Upload, response: Response) -> Sealed:
    """Cut a table into train, dev and test parts, and seal the test part.

    `data` may come in several parts. `test` is a test part that is already cut. Folders, `files`
    and uploads are sent as for a seal.
    """
    upload.allow("settings", "data", "test", "example_inputs", "files")
    settings = upload.settings(SplitSettings)
    data = upload.by_name.get("data") or [upload.one("data")]
    test, examples = upload.optional("test"), upload.optional("example_inputs")
    sealed = split.split(caller, settings, data, test, examples, upload.optional("files"))
    return created(sealed, response)


@router.get("/test-sets/{name}/train", name=Action.FETCH_TRAIN, dependencies=[SLOT], **TABLE_OR_ZIP)
def fetch_train(name: str, caller: CurrentUser, format: FormatOrZip = "csv") -> Response:
    """A split's training rows, with their targets."""
    return table(downloads.part(caller, name, "train", format), format)


@router.get("/test-sets/{name}/dev", name=Action.FETCH_DEV, dependencies=[SLOT], **TABLE_OR_ZIP)
def fetch_dev(name: str, caller: CurrentUser, format: FormatOrZip = "csv") -> Response:
    """A split's dev rows, with their targets."""
    return table(downloads.part(caller, name, "dev", format), format)


@router.get("/test-sets/{name}/folds", name=Action.FETCH_FOLDS, dependencies=[SLOT], **TABLE)
def fetch_folds(name: str, caller: CurrentUser, format: Format = "csv") -> Response:
    """Each training row's fold, in the order of the training rows."""
    return table(downloads.part(caller, name, "folds", format), format)


@router.post("/test-sets/{name}/leak-checks", name=Action.CHECK_LEAKS, openapi_extra=FILE_BODY)
def check_leaks(
    name: str,
    caller: CurrentUser,
    options: InQuery[leak_check.LeakOptions],
    upload: Upload,
) -> leak_check.LeakReport:
    """Look for test rows in training data. Targets are not compared, and the file is not kept.

    The body is the file, or multipart/form-data with a part for each shard.
    """
    return leak_check.check_leaks(caller, name, upload.every(), options)
