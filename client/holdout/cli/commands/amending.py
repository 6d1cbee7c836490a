"""Correcting a set's labels or settings, in a successor."""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Unpack

from holdout._client.options import AmendOptions
from holdout._client.replies import Json
from holdout._client.sets import TestSet
from holdout._views import sets
from holdout.cli import views
from holdout.cli.connection import open_set
from holdout.cli.files import upload
from holdout.cli.options import Reason, SetName, Yes, argument, option, switch
from holdout.cli.questions import answering, confirm, will_confirm
from holdout.cli.replies import Reply, list_reply
from holdout.cli.terminal import Block, show


def amend(
    name: SetName,
    fixes: Annotated[
        str | None, argument("[FIXES]", "The ids and new labels of rows to correct.")
    ] = None,
    *,
    successor: Annotated[str, option("--as", "NEW", "A name for the successor.")],
    reason: Reason,
    dry_run: Annotated[bool, switch("--dry-run", "Only say what would change.")] = False,
    yes: Yes = False,
    no_slices: Annotated[bool, switch("--no-slices", "Score no slices.")] = False,
    **options: Unpack[AmendOptions],
) -> Reply:
    """Correct labels or settings, in a successor that takes over from the set.

    It inherits the people, specs and looks, and the kept predictions are scored again. Settings
    that you leave out stay as they are. --metric and --slice replace all of the set's own, and
    --target says where FIXES has the new labels.

    holdout amend churn fixes.csv --as churn-v2 --reason 'three typos'
    holdout amend churn --drop refund_date --as churn-v2 --reason leak
    """
    if no_slices:
        options.setdefault("slices", [])
    settings: Json = {"name": successor, "reason": reason, **options}
    # Read once, so that the file that was previewed is the one that is applied.
    file = None if fixes is None else upload(fixes)
    file = file.read_bytes() if isinstance(file, Path) else file
    test_set = open_set(name)

    def previewed(**answered: Any) -> tuple[Json, Json]:
        return test_set.preview_amendment(file, **answered), answered

    if dry_run or will_confirm(yes=yes):
        preview, settings = answering(previewed, settings)
        if dry_run:
            return Reply(
                preview, chain(views.amendment_preview(preview), ["", "Nothing was amended."])
            )
        show([*views.amendment_preview(preview), ""], sys.stderr)
        confirm(f"Let {successor} take over? {name} will take no more submissions.", yes=False)
    amended = answering(lambda **answered: test_set.amend(file, **answered), settings)
    info = amended.info
    view = [f"{successor} takes over from {name}.", "", *sets.set_details(info), ""]
    return Reply(info, chain(view, _rescored(amended)))


def rescored(name: Annotated[str, argument("NAME", "A set that `holdout amend` made.")]) -> Reply:
    """Show the scores before and after an amendment, side by side.

    holdout rescored churn-v2
    """
    test_set = open_set(name)
    found = test_set.rescored()
    return list_reply(found, views.rescored(found, test_set.info))


def _rescored(successor: TestSet) -> Iterator[Block]:
    """Yield the rescored table lazily, so that with --json nothing is fetched for it."""
    yield from views.rescored(successor.rescored(), successor.info)
