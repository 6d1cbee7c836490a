"""Correcting a set's labels or settings, in a successor."""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from holdout._client.replies import Json
from holdout._client.sets import TestSet
from holdout._views import sets
from holdout.cli import views
from holdout.cli.commands.seal_options import Text, Texts, for_client
from holdout.cli.connection import open_set
from holdout.cli.files import upload
from holdout.cli.options import Reason, SetName, Yes, argument, option, switch
from holdout.cli.questions import answering, confirm, will_confirm
from holdout.cli.reading import PANEL, with_reading_options
from holdout.cli.replies import Reply, list_reply
from holdout.cli.terminal import Block, show

_SCORES, _COLUMNS = "Scores", "Columns"


@with_reading_options(without=("row_order",))
def amend(
    name: SetName,
    fixes: Annotated[
        Text, argument("[FIXES]", "The ids and new labels of rows to correct.")
    ] = None,
    *,
    successor: Annotated[str, option("--as", "NEW", "A name for the successor.")],
    reason: Reason,
    dry_run: Annotated[bool, switch("--dry-run", "Only say what would change.")] = False,
    yes: Yes = False,
    target: Annotated[
        Texts, option("--target", "COL", "Where FIXES has the new labels.", PANEL)
    ] = None,
    metrics: Annotated[
        Texts, option("--metric", "M,...", "All of them, in their newest versions.", _SCORES)
    ] = None,
    task: Annotated[
        Text, option("--task", "TASK", "binary, multiclass or multilabel.", _SCORES)
    ] = None,
    positive: Annotated[Text, option("--positive", "CLASS", "The positive class.", _SCORES)] = None,
    scores_for: Annotated[
        Text, option("--scores-for", "CLASS", "The one that stored scores are for.", _SCORES)
    ] = None,
    classes: Annotated[Texts, option("--classes", "A,B,...", "The class list.", _SCORES)] = None,
    drop_unlabelled: Annotated[
        bool, switch("--drop-unlabelled", "Leave out rows of an unlisted class like NA.", _SCORES)
    ] = False,
    normalisation: Annotated[
        Text, option("--normalisation", "HOW", "standard, none, lowercase or squad.", _SCORES)
    ] = None,
    tokenizer: Annotated[Text, option("--tokenizer", "NAME", "As in sacrebleu.", _SCORES)] = None,
    allow_unscored: Annotated[
        bool, switch("--allow-unscored", "Even if stored predictions no longer fit.", _SCORES)
    ] = False,
    drop: Annotated[
        Texts, option("--drop", "COL", "An input or id not to serve. Repeatable.", _COLUMNS)
    ] = None,
    keep: Annotated[
        Texts, option("--keep", "COL", "Serve it, though it tells the target.", _COLUMNS)
    ] = None,
    group: Annotated[
        Text, option("--group", "COL", "Rows that share it are one unit.", _COLUMNS)
    ] = None,
    no_group: Annotated[bool, switch("--no-group", "Rows are independent.", _COLUMNS)] = False,
    slices: Annotated[
        Texts, option("--slice", "COL", "In place of the set's slices. Repeatable.", _COLUMNS)
    ] = None,
    no_slices: Annotated[bool, switch("--no-slices", "Score no slices.", _COLUMNS)] = False,
    text: Annotated[
        Text, option("--text", "COL", "The input to search for near-duplicates.", _COLUMNS)
    ] = None,
    no_text: Annotated[bool, switch("--no-text", "Search for none.", _COLUMNS)] = False,
    time: Annotated[
        Text, option("--time", "COL", "The input that says when a row is from.", _COLUMNS)
    ] = None,
    time_format: Annotated[
        Text, option("--time-format", "FORMAT", "Such as %d/%m/%Y.", _COLUMNS)
    ] = None,
    reading: Json,
) -> Reply:
    """Correct labels or settings, in a successor that takes over from the set.

    It inherits the people, specs and looks, and the kept predictions are scored again.

    holdout amend churn fixes.csv --as churn-v2 --reason 'three typos'
    holdout amend churn --drop refund_date --as churn-v2 --reason leak
    """
    options = for_client(
        {"target": target, "metrics": metrics, "task": task, "positive": positive}
        | {"scores_for": scores_for, "classes": classes, "drop_unlabelled": drop_unlabelled}
        | {"normalisation": normalisation, "tokenizer": tokenizer, "drop": drop, "keep": keep}
        | {"group": group, "no_group": no_group, "text": text, "no_text": no_text, "time": time}
        | {"slices": slices or ([] if no_slices else None), "time_format": time_format}
        | {"allow_unscored": allow_unscored}
    )
    options |= {"name": successor, "reason": reason, **reading}
    # Read once, so that the file that was previewed is the one that is applied.
    file = None if fixes is None else upload(fixes)
    file = file.read_bytes() if isinstance(file, Path) else file
    test_set = open_set(name)

    def previewed(**answered: Any) -> tuple[Json, Json]:
        return test_set.preview_amendment(file, **answered), answered

    if dry_run or will_confirm(yes=yes):
        preview, options = answering(previewed, options)
        if dry_run:
            return Reply(
                preview, chain(views.amendment_preview(preview), ["", "Nothing was amended."])
            )
        show([*views.amendment_preview(preview), ""], sys.stderr)
        confirm(f"Let {successor} take over? {name} will take no more submissions.", yes=False)
    amended = answering(lambda **answered: test_set.amend(file, **answered), options)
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
    """A generator, so that with --json nothing is fetched for it."""
    yield from views.rescored(successor.rescored(), successor.info)
