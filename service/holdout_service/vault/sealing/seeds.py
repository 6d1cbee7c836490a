"""What a split mixes into its seed. Whoever can repeat a stratified draw learns labels from it."""

import hashlib
from dataclasses import dataclass, field
from functools import partial

from holdout_service import datasets, splits
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Note
from holdout_service.store.keys import fingerprint
from holdout_service.vault.sealing.rows import LabelledRows
from holdout_service.vault.sealing.settings import SplitSettings

SEED_KEYED = Note(
    "seed_keyed",
    "The test labels are few or plain enough to guess, so the vault's key went into the seed. "
    "The same table and seed give the same parts only to you, on this vault.",
)


@dataclass(frozen=True)
class Secret:
    value: bytes = field(repr=False)
    is_keyed: bool


def secret_of(
    caller: Caller, settings: SplitSettings, source: LabelledRows, share: float
) -> Secret:
    """Return a digest of the labels, keyed if the test part's `share` could be guessed."""
    # Keyed for each caller, since a submitter may split a table on this vault too.
    keyed = partial(fingerprint, caller.runtime.fingerprint_key, "seed", caller.name)
    if settings.competition:
        return Secret(keyed(str(settings.seed)), is_keyed=True)
    digest = hashlib.sha256(b"%d:%b" % (settings.seed, source.labels.digest()))
    for column in source.labels.ids.frame():  # for the file's order
        digest.update(datasets.canonical_bytes(column))
    if _are_guessable(source, share):
        return Secret(keyed(digest.digest()), is_keyed=True)
    return Secret(digest.digest(), is_keyed=False)


def order_seed(secret: Secret, test: LabelledRows) -> int:
    """Return the seed of the order in which test rows are served."""
    # The labels of a sorted file can be guessed from their counts, but its inputs' order cannot.
    digest = hashlib.sha256(secret.value)
    for column in test.inputs:
        digest.update(datasets.canonical_bytes(column))
    return int.from_bytes(digest.digest())


def _are_guessable(source: LabelledRows, share: float) -> bool:
    ids, groups = source.labels.ids.frame(), source.labels.answers.group_values
    # The rows of a group may all have one label.
    units = len(source) if groups is None else groups.n_unique()
    classes = splits.codes(source.targets().to_struct())
    return splits.are_guessable(classes, ids, source.features(), share * units)
