"""Choosing a text task's tokenizer by the script of its references."""

from collections.abc import Collection

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.tables.faults import Findings
from holdout_service.tasks.text import tokenizers
from holdout_service.tasks.text.metrics import BY_WORDS
from holdout_service.tasks.text.tokenizers import (
    HAN,
    HANGUL,
    KANA,
    OTHER_UNSPACED,
    UNSPACED,
    Tokenizer,
)

# A script in a smaller share of the rows is a quotation here and there, as in English SQuAD.
_STRAY_ROWS = 0.02
# The share of rows with kana among those with Han characters. A heading may have none.
_JAPANESE_ROWS = 2 / 3
# Words have two to five characters. Thai prose has a space after some twenty.
_SPACES_BETWEEN_WORDS = 1 / 7


def find_tokenizer(
    references: pl.Series, metrics: Collection[str], given: str | None, findings: Findings
) -> str | None:
    """Return the tokenizer to seal with, or None where no metric needs more than spaces."""
    has_bleu, has_words = "bleu" in metrics, not BY_WORDS.isdisjoint(metrics)
    tokenizer = given
    if given is None and (has_bleu or has_words):
        texts = references.list.join("\n")
        shares = _script_shares(texts)
        if has_bleu:
            tokenizer = _for_bleu(texts, shares, findings)
        elif shares.keys() - {Tokenizer.KOREAN}:
            tokenizer = Tokenizer.CHARACTERS
        if has_words and tokenizer in tokenizers.BY_CHARACTER and _are_segmented(texts):
            findings.ask(
                "segmented_text",
                "The references are in a script without spaces, but seem to be cut into words.",
                Option("tokenizer", Tokenizer.USUAL.value, "to count those words"),
                Option("tokenizer", str(tokenizer), "to count characters"),
            )
    if has_bleu and not tokenizers.is_installed(tokenizer):
        findings.ask(
            "tokenizer_missing",
            f"BLEU in this script needs the tokenizer {tokenizer}, which this server does not "
            f"have. The operator can install it as {tokenizers.MECAB_EXTRA}.",
            Option("tokenizer", Tokenizer.CHARACTERS.value, "to count characters instead"),
        )
    return tokenizer


def _count(texts: pl.Series, characters: str) -> pl.Series:
    return texts.str.count_matches(f"[{characters}]").cast(pl.Int64)


def _script_shares(texts: pl.Series) -> dict[Tokenizer, float]:
    """By the tokenizer that it needs, the share of rows that are mostly in a script."""
    special = texts.filter(texts.str.contains(f"[{UNSPACED}{HANGUL}]"))
    # Weighted by the letters that it takes to say as much.
    sizes = {
        Tokenizer.CHINESE: 3 * _count(special, HAN + KANA),
        Tokenizer.KOREAN: 2 * _count(special, HANGUL),
        Tokenizer.CHARACTERS: _count(special, OTHER_UNSPACED),
        Tokenizer.USUAL: _count(special, rf"\p{{L}}--[{UNSPACED}{HANGUL}]"),
    }
    largest = np.argmax([size.to_numpy() for size in sizes.values()], axis=0)
    written = max(1, int(texts.str.contains(r"\p{L}").sum()))
    shares = dict(zip(sizes, np.bincount(largest, minlength=len(sizes)) / written, strict=True))
    del shares[Tokenizer.USUAL]
    return {tokenizer: share for tokenizer, share in shares.items() if share >= _STRAY_ROWS}


def _for_bleu(texts: pl.Series, shares: dict[Tokenizer, float], findings: Findings) -> Tokenizer:
    """What sacrebleu takes for the language, or characters where it has nothing."""
    if not shares:
        return Tokenizer.USUAL
    (tokenizer, share), *others = shares.items()
    if share > 0.5 and not others:
        if tokenizer is not Tokenizer.CHINESE:
            return tokenizer
        kana = int((_count(texts, KANA) > 0).sum()) / int((_count(texts, HAN + KANA) > 0).sum())
        if not _STRAY_ROWS <= kana < _JAPANESE_ROWS:
            return Tokenizer.CHINESE if kana < _STRAY_ROWS else Tokenizer.JAPANESE
    findings.ask(
        "mixed_scripts",
        "The references are in several scripts, for which BLEU has different tokenizers.",
        Option("tokenizer", Tokenizer.CHARACTERS.value, "to count characters in all of them"),
        Option("tokenizer", None, f"to name one of {', '.join(Tokenizer)}"),
    )
    return Tokenizer.CHARACTERS


def _are_segmented(texts: pl.Series) -> bool:
    """Whether spaces mark words. A space after every character reads the same either way."""
    characters = int(_count(texts, UNSPACED).sum())
    runs = int(texts.str.count_matches(f"[{UNSPACED}]+").sum())
    phrases = int(texts.str.count_matches(f"[{UNSPACED}](?: *[{UNSPACED}])*").sum())
    return runs < characters and runs - phrases > _SPACES_BETWEEN_WORDS * characters
