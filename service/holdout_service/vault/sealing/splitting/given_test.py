"""A test part that came cut may overlap the rest, whose labels the vault is about to serve."""

import numpy as np
import polars as pl

from holdout.protocol.leaks import most_leaked
from holdout.protocol.options import Option
from holdout.protocol.wording import counted, listing
from holdout_service import splits
from holdout_service.metrics import Bools, Floats
from holdout_service.vault.sealing.hiding import OVERLAP, Choices
from holdout_service.vault.sealing.questions import Questions


def check_overlap(
    ids: pl.DataFrame,
    units: splits.Units,
    times: Floats | None,
    is_test: Bools,
    choices: Choices,
    questions: Questions,
) -> Bools:
    """Return the rows to leave out, or ask whether to. The arguments have a row for every row."""
    rest, test = units.of_row[~is_test], units.of_row[is_test]
    linked, exposed = np.isin(rest, test), np.isin(test, rest)
    causes = [" or ".join(cause for cause, _ in units.ties)] if linked.any() else []
    twins = splits.same_ids(ids.filter(is_test), ids.filter(~is_test)) if ids.width else None
    if twins is not None and (twins >= 0).any():
        causes.append("their ids")
        linked[twins[twins >= 0]] = True
        exposed |= twins >= 0
    if times is not None and (later := times[~is_test] > times[is_test].min()).any():
        causes.append("being later than its first row")
        linked, exposed = linked | later, exposed | (times[is_test] < times[~is_test].max())

    left_out = np.zeros(len(is_test), np.bool_)
    if not linked.any():
        return left_out
    fact = (
        f"The test part is linked to {counted(int(linked.sum()), 'other row')}, "
        f"by {listing(causes)}."
    )
    drop = Option("drop", OVERLAP, "to leave those out of train and dev")
    if OVERLAP in choices.drop:
        left_out[~is_test] = linked
        questions.note("overlap_dropped", f"{fact} They were left out of train and dev.")
    elif OVERLAP in choices.keep or exposed.sum() <= most_leaked(len(test)):
        questions.note("test_part_overlaps", f"{fact} They stay in train and dev.")
    else:
        questions.ask(
            "test_part_overlaps",
            f"{fact} A model that is trained on them scores too well.",
            drop,
            Option("keep", OVERLAP, "if a benchmark prescribes these very parts"),
        )
    return left_out
