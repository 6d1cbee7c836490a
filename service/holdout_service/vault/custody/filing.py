"""Tagging and archiving a set. Both only change how it is found, and neither changes a rule."""

from pydantic import Field

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.wording import listing
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Refusal
from holdout_service.models import Request
from holdout_service.vault.core.access import write
from holdout_service.vault.core.overview import TestSetInfo, describe
from holdout_service.vault.core.tags import MAX_TAGS, Tags, store_tags, tags_of


class TagChange(Request):
    add: Tags = Field(default=(), description="Letter case is ignored, and commas part tags.")
    remove: Tags = ()


def change_tags(caller: Caller, name: str, change: TagChange) -> TestSetInfo:
    with write(caller, name, Action.TAG) as access:
        if both := sorted({*change.add} & {*change.remove}):
            message = f"Either add {listing(both)} or remove it, not both."
            raise Refusal(Code.INVALID_REQUEST, message)
        before = set(tags_of(access.test_set))
        tags = before.union(change.add).difference(change.remove)
        if len(tags) > MAX_TAGS:
            message = f"A set has at most {MAX_TAGS} tags. Remove some of {name}'s first."
            raise Refusal(Code.CONFLICT, message, cause="too_many_tags")
        if tags == before:
            access.log(outcome=Outcome.REPLAYED)
        else:
            store_tags(access, tags)
        return describe(access)


def archive(caller: Caller, name: str, *, undo: bool = False) -> TestSetInfo:
    with write(caller, name, Action.UNARCHIVE if undo else Action.ARCHIVE) as access:
        if undo == (access.test_set.archived_at is None):
            access.log(outcome=Outcome.REPLAYED)
        else:
            access.test_set.archived_at = None if undo else access.now
            access.log()
        return describe(access)
