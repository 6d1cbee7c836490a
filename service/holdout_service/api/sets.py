from fastapi import Response

from holdout.protocol.actions import Action
from holdout_service.api.bodies import Upload
from holdout_service.api.guard import CurrentUser, InQuery, guarded_router
from holdout_service.api.replies import TABLE, TABLE_OR_ZIP, created, creates, form_body, table
from holdout_service.api.throttling import SLOT
from holdout_service.models import ShortText
from holdout_service.vault.core.overview import Sealed, TestSetInfo
from holdout_service.vault.custody import downloads, filing, lifecycle
from holdout_service.vault.custody.downloads import Format, FormatOrZip
from holdout_service.vault.erasing import erase
from holdout_service.vault.sealing import listing, seal, sets
from holdout_service.vault.sealing.settings import SealSettings

router = guarded_router("test sets")

_BESIDE_LABELS = ("inputs", "example_inputs", "files", "history")


@router.post(
    "/test-sets",
    name=Action.SEAL,
    openapi_extra=form_body(SealSettings, "labels", *_BESIDE_LABELS),
    **creates(Sealed),
)
def seal_test_set(caller: CurrentUser, upload: Upload, response: Response) -> Sealed:
    """Seal labels, with optional inputs. The caller becomes the set's custodian.

    `files` is a zip file of the images or audio that the rows name. `labels` may be a zipped folder
    of classes. `history` has the values before those that are to be forecast. In place of any file,
    `upload:HASH` names one of the caller's uploads.
    """
    upload.allow("settings", "labels", *_BESIDE_LABELS)
    settings = upload.settings(SealSettings)
    sealed = seal.seal(
        caller, settings, upload.one("labels"), *map(upload.optional, _BESIDE_LABELS)
    )
    return created(sealed, response)


@router.get("/test-sets", name=Action.LIST_TEST_SETS)
def list_test_sets(caller: CurrentUser, query: InQuery[listing.SetsQuery]) -> listing.ListedSets:
    """The test sets on which the caller has a role."""
    return listing.list_test_sets(caller, query)


@router.get("/test-sets/{name}", name=Action.SHOW)
def show_test_set(name: str, caller: CurrentUser) -> TestSetInfo:
    """A set's rules and state, and the caller's looks."""
    return sets.show(caller, name)


@router.get("/test-sets/{name}/template", name=Action.FETCH_TEMPLATE, dependencies=[SLOT], **TABLE)
def fetch_template(name: str, caller: CurrentUser, format: Format = "csv") -> Response:
    """A prediction file with its ids filled in."""
    return table(downloads.template(caller, name, format), format)


@router.get(
    "/test-sets/{name}/inputs", name=Action.FETCH_INPUTS, dependencies=[SLOT], **TABLE_OR_ZIP
)
def fetch_inputs(
    name: str, caller: CurrentUser, spec: ShortText | None = None, format: FormatOrZip = "csv"
) -> Response:
    """The test rows without their targets. On a shared set, only after a freeze."""
    return table(downloads.inputs(caller, name, spec, format), format)


@router.get(
    "/test-sets/{name}/examples", name=Action.FETCH_EXAMPLES, dependencies=[SLOT], **TABLE_OR_ZIP
)
def fetch_examples(name: str, caller: CurrentUser, format: FormatOrZip = "csv") -> Response:
    """The rows that jobs rehearse on: the dev rows without their targets, or the custodian's."""
    return table(downloads.examples(caller, name, format), format)


@router.get("/test-sets/{name}/labels", name=Action.FETCH_LABELS, dependencies=[SLOT], **TABLE)
def fetch_labels(name: str, caller: CurrentUser, format: Format = "csv") -> Response:
    """The labels of a retired set."""
    return table(downloads.labels(caller, name, format), format)


@router.put("/test-sets/{name}/description", name=Action.DESCRIBE)
def describe(name: str, caller: CurrentUser, request: lifecycle.Description) -> TestSetInfo:
    """Replace the Markdown description."""
    return lifecycle.set_description(caller, name, request)


@router.patch("/test-sets/{name}/tags", name=Action.TAG)
def change_tags(name: str, caller: CurrentUser, change: filing.TagChange) -> TestSetInfo:
    """Add tags, or remove them."""
    return filing.change_tags(caller, name, change)


@router.post("/test-sets/{name}/archive", name=Action.ARCHIVE)
def archive(name: str, caller: CurrentUser) -> TestSetInfo:
    """Leave the set out of lists. Nothing else changes."""
    return filing.archive(caller, name)


@router.delete("/test-sets/{name}/archive", name=Action.UNARCHIVE)
def unarchive(name: str, caller: CurrentUser) -> TestSetInfo:
    """List the set again."""
    return filing.archive(caller, name, undo=True)


@router.patch("/test-sets/{name}/schedule", name=Action.RESCHEDULE)
def reschedule(name: str, caller: CurrentUser, request: lifecycle.Schedule) -> TestSetInfo:
    """Move the opening or the deadline."""
    return lifecycle.reschedule(caller, name, request)


@router.post("/test-sets/{name}/close", name=Action.CLOSE)
def close(name: str, caller: CurrentUser) -> TestSetInfo:
    """Take no more specs or submissions, for good."""
    return lifecycle.close(caller, name)


@router.post("/test-sets/{name}/reveal", name=Action.REVEAL)
def reveal(name: str, caller: CurrentUser) -> TestSetInfo:
    """Release the withheld and the private scores of a closed set."""
    return lifecycle.reveal(caller, name)


@router.post("/test-sets/{name}/retire", name=Action.RETIRE)
def retire(name: str, caller: CurrentUser) -> TestSetInfo:
    """Let a closed set's custodians export its labels."""
    return lifecycle.retire(caller, name)


@router.get("/test-sets/{name}/erasure", name=Action.PREVIEW_ERASURE)
def review_erasure(name: str, caller: CurrentUser) -> erase.Review:
    """What erasing the set would destroy."""
    return erase.review(caller, name)


@router.post("/test-sets/{name}/erase", name=Action.ERASE)
def erase_test_set(name: str, caller: CurrentUser, request: erase.EraseRequest) -> erase.Erased:
    """Destroy a set's data, free text and key, in all its versions. Its log's leaves stay."""
    return erase.erase(caller, name, request)
